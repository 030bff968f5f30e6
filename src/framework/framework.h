/* The frameworks through which a script reaches a TPU. Each has a file, and a row in table.c. */
#pragma once

#include "spec/spec.h"
#include "topology/slice.h"

/* What a script's source says about how it must be started. */
struct traits {
    unsigned frameworks;   /* the framework_bit of each that it uses, and not as a mere option */
    bool imports_torch;    /* torch, or a library that is mostly used with it */
    bool needs_ranks;      /* starts a process group, or looks up one of torchrun's variables */
    bool finds_any_device; /* through Accelerate, Trainer or torch.accelerator */

    /* These hold whichever branches the script takes. */
    bool is_surely_torch;    /* it loads torch_xla, so any JAX in it is there for kernels */
    bool imports_torch_xla;  /* by name, so no other backend will do */
    bool is_surely_per_host; /* it spawns, or uses SPMD */

    /* The evidence, such as "xmp.spawn at train.py:80", or NULL. */
    const char *spawns;
    const char *uses_spmd;
    const char *asks_for_cuda; /* and has no other way to a device */

    /* The same, but only from code that no test guards. */
    const char *uses_fsdp_v2; /* Trainer's own sharding */
    const char *needs_cuda;
    const char *needs_gpu;       /* for what --map-cuda cannot map */
    const char *spawns_for_gpus; /* with torch's own mp.spawn */
};

/* One process that is being planned for a TPU. */
struct tpu_task {
    struct arena *arena;
    const struct framework *framework;
    const struct traits *traits;
    enum process_model model;

    const struct slice *slice;
    size_t slice_count;
    const char *addresses; /* of the slice's processes, when each has one chip or core */
    int host;              /* counted across all slices */
    int host_count;
    const char *first_host;
    const char *coordinator; /* "host:port" */

    struct env inherited;
    struct env given;     /* with --env, which overrides what is planned */
    long long start_time; /* in seconds since 1970; 0 for a dry run */
};

struct framework {
    const char *name; /* as python/slicerun is told it */
    const char *title;
    const char *package;   /* as pip knows it */
    bool is_torch_backend; /* and so built for one release of torch */

    /* How a script shows that it uses it. Patterns are as in script/signs.c; any may be NULL. */
    const char *imports;
    const char *calls;
    const char *device;        /* as in torch.device("tpu") */
    const char *process_group; /* the name of its backend */
    const char *spawn_calls;   /* those of `calls` that only a parent of processes makes */

    enum process_model model;
    const char *reason;      /* for that, in the plan's summary; NULL if it goes without saying */
    bool takes_every_device; /* that its process can see, so half a chip is not to be had */
    bool has_device_threads; /* on a v2 or v3 chip, each device runs the script in a thread */
    bool may_fork;           /* its import is slow, and leaves the chips alone */
    bool may_be_mistaken;    /* its processes watch for surprises: see plan/surprise.h */

    /* Called for every job, since a script need not name its framework. May be NULL. */
    void (*set_variables)(const struct tpu_task *task, struct env *env);
};

enum { MAX_FRAMEWORKS = 6 };

/* Ends with NULL. A script that uses several is started for the earliest. */
extern const struct framework *const FRAMEWORKS[];

/* Those that other code has reason to name. The last is in no table. */
extern const struct framework TORCH_XLA;
extern const struct framework TORCH_TPU;
extern const struct framework JAX;
extern const struct framework UNKNOWN_FRAMEWORK;

int framework_index(const struct framework *framework);
unsigned framework_bit(const struct framework *framework);
struct strings framework_packages(struct arena *arena);

/* Whether a job that is planned for `planned` could turn out to use `framework`. */
bool framework_may_be(const struct framework *planned, const struct framework *framework);

bool traits_use(const struct traits *traits, const struct framework *framework);
const struct framework *traits_framework(const struct traits *traits);

/* Most torch scripts, and Accelerate, run on either backend. Gives them to TorchTPU if it is the
 * only one among `installed`, a set of framework_bit. */
void traits_choose_backend(struct traits *traits, unsigned installed);
