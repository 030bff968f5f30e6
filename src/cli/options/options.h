/* Every flag of every command. One table feeds the parser, the help and docs/reference.md. */
#pragma once

#include "base/arena.h"
#include "base/env.h"
#include "base/error.h"

#include <stdint.h>

enum command_bit {
    FOR_LAUNCH = 1 << 0,
    FOR_TEST = 1 << 1,
    FOR_EXEC = 1 << 2,
    FOR_TOPOLOGY = 1 << 3,
    FOR_SYNC = 1 << 4,
    FOR_JOBS = 1 << 5,
    FOR_LOGS = 1 << 6,
    FOR_STOP = 1 << 7,
    FOR_CONFIG = 1 << 8,
    FOR_ENV = 1 << 9,
    FOR_DOCTOR = 1 << 10,
    FOR_EXPLAIN = 1 << 11,
    FOR_ESTIMATE = 1 << 12,
};

enum { OPTION_UNSET = -1 };

/* As typed. torchrun_translate turns them into the options that they stand for. */
struct torchrun_options {
    bool is_used; /* the command has a flag that only torchrun has */
    const char *nproc_per_node;
    const char *nnodes;
    int node_rank;
    const char *master_addr;
    int master_port;
    bool standalone;
    const char *endpoint;
    const char *backend;
    const char *run_id;
    const char *role;
    const char *shown_ranks;
};

/* A flag that was not given is false, NULL, empty or OPTION_UNSET, unless it has a default. */
struct options {
    bool help;

    const char *virtual_type;
    int64_t virtual_hbm;
    int virtual_timeout;
    struct strings injections;
    bool tpu;
    bool cpu;
    struct strings hosts;
    const char *hostfile;
    const char *accelerator_type;
    int machine_rank;

    const char *workers;
    const char *chips;
    bool probe;
    bool exports;

    struct strings tpu_names;
    const char *tpu_zone;
    const char *project;
    bool use_alpha;
    bool internal_ip;
    bool tunnel_through_iap;
    bool tpu_cluster;
    bool no_tpu_cluster;
    bool tpu_use_sudo;
    const char *ssh_config;
    int host_timeout_ms;
    const char *workdir;
    bool sync;
    bool deletes;

    const char *config_file;
    int num_processes;
    int processes_per_host; /* --nproc-per-node as a number; 0 if it is not one */
    int num_machines;
    const char *process_model;
    const char *python;
    bool module;
    bool no_python;
    bool no_fork;
    const char *main_training_function;
    const char *shard;
    bool gradient_checkpointing;
    const char *mixed_precision;
    bool downcast_bf16;
    struct strings skipped_repairs;
    bool debug;
    const char *main_process_ip;
    int main_process_port;
    struct strings env;

    bool multi_gpu;
    const char *gpu_ids;
    bool use_fsdp;
    bool use_parallelism_config;
    int threads;
    bool enable_cpu_affinity;
    struct torchrun_options torchrun;
    struct env foreign; /* the settings and moot flags that were given, by name */

    const char *log_dir;
    int grace_ms;
    int preemption_grace_ms;
    int hang_warning_ms;
    int hang_timeout_ms;
    int max_restarts;
    bool trace;
    const char *trace_file;
    bool detach;
    bool no_checks;
    bool no_compile_cache;
    int64_t compile_cache_size;
    bool quiet;
    bool dry_run;
    bool json;

    struct strings commands;
    const char *command_file;
    bool install_accelerate;
    const char *accelerate_version;
    bool no_fold;
    bool follow;
    bool all;
    const char *framework;
    bool native;
    const char *junit;
    const char *report;
    bool fix;
    bool yes;

    struct strings dtypes;
    const char *library_name;
    bool trust_remote_code;
    int batch_size;
    int sequence_length;
    int accumulation_steps;
    const char *precision;
    const char *optimizer;
    const char *script;

    struct strings operands;
};

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_CHOICE, /* one of the words in `value_name`, which has "|" between them */
    OPTION_LIST,   /* text that may be given many times */
    OPTION_WORDS,  /* likewise, and it also takes the words after its first, up to a flag */
    OPTION_INT,
    OPTION_SECONDS, /* stored as an int of milliseconds */
    OPTION_BYTES,

    /* Other launchers' flags, which the help leaves out. With no `value_name` they take none. */
    OPTION_SETTING, /* becomes a variable for Accelerate */
    OPTION_MOOT,    /* asks for nothing that we do not do anyway; `help` says why */
    OPTION_REFUSED, /* `help` says why. A name may end in "*" */
};

struct option {
    const char *name; /* "-" and "_" are the same when it is typed */
    unsigned commands;
    enum option_type type;
    size_t offset;
    const char *value_name;
    const char *help;
    const char *fallback; /* the default, as it would be typed */
    int min;
    int max;
    char letter;
};

extern const struct option OPTIONS[];
extern const size_t OPTION_COUNT;
extern const struct option FOREIGN_OPTIONS[];
extern const size_t FOREIGN_OPTION_COUNT;

/* These may be shortened, and take defaults from PET_* variables. Ends with NULL. */
extern const char *const TORCHRUN_FLAGS[];

/* The rows of both tables in turn, and then NULL. */
const struct option *option_at(size_t index);

/* "PET_" and "node-rank" make "PET_NODE_RANK". */
char *option_variable(struct arena *arena, const char *prefix, const char *name);

/* With `stops_at_operand`, all from the first operand on is left to the user's program. */
int options_parse(struct arena *arena, enum command_bit command, bool stops_at_operand,
                  struct strings arguments, struct options *options, struct error *err);

/* Of arguments that parse for `from`, the flags that `to` has too, less those named in `except`. */
struct strings options_hand_on(struct arena *arena, enum command_bit from, enum command_bit to,
                               struct strings arguments, struct strings except);

/* Refuses flags that name two places or devices. options_parse ends with it. */
int options_check_exclusive(const struct options *options, struct error *err);
