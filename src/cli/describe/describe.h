/* Turns flags, config and this shell into a job's description. A flag beats the file. */
#pragma once

#include "cli/options/invocation.h"
#include "config/config.h"
#include "hosts/target.h"

/* `python -m slicerun` names its interpreter here, which then comes before those on PATH. */
#define CALLER_PYTHON_VARIABLE "SLICERUN_CALLER_PYTHON"

/* A description while it is being made. */
struct description {
    const struct invocation *call;
    struct arena *arena;
    struct options options; /* a copy, which torchrun's variables may add to */
    struct job_spec *spec;  /* that within it */
    struct config config;
};

/* The command may then add to `description->spec`, until it makes a target of it. */
int describe_job(const struct invocation *call, struct description *description, struct error *err);

/* The same for a command that reads no config, and starts no job of the user's. */
void describe_hosts(const struct invocation *call, struct description *description);

void describe_target(const struct description *description, struct target *target);

/* For a command that only wants to know which slices and hosts there are. */
int describe_slices(const struct invocation *call, struct target *target, struct error *err);

/* Whether a flag says where to run. */
bool describe_names_hosts(const struct job_spec *spec);

/* The job's interpreter on this machine, or NULL if there is none. */
const char *describe_local_python(const struct description *description);

/* The steps of describe_job, in order; each has a file of its name. */

/* Adds the defaults from PET_* and PYTHON_EXEC, and what torchrun's flags stand for. */
int describe_torchrun(struct description *d, struct error *err);
int describe_device(struct description *d, struct error *err);
void describe_paths(struct description *d);
/* The flags and config keys that Accelerate's launcher only turns into variables. */
int describe_settings(struct description *d, struct error *err);
int describe_trace_file(struct description *d, struct error *err);

bool device_uses_fsdp(const struct description *d);

/* config_sharding.c: what a config for FSDP or DeepSpeed's ZeRO comes to on a TPU. */

struct config_sharding {
    const char *name; /* a value of --shard; NULL if the config shards nothing */
    bool checkpoints;
    struct strings lost; /* its keys that ask for something which --shard does not do */
};

bool config_is_for_sharding(const struct config *config);

/* It reads deepspeed_config_file, if there is one. */
struct config_sharding config_sharding(struct arena *arena, const struct config *config);
