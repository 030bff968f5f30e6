/* Accelerate's config file, in YAML or JSON. */
#pragma once

#include "base/arena.h"
#include "base/env.h"
#include "base/error.h"
#include "config/tree.h"

enum distributed_type {
    DISTRIBUTED_UNSET,
    DISTRIBUTED_NO,
    DISTRIBUTED_XLA, /* also spelled TPU, before 2024 */
    DISTRIBUTED_MULTI_CPU,
    DISTRIBUTED_MULTI_GPU,
    DISTRIBUTED_OTHER, /* valid for Accelerate; `distributed_type_name` says which */
};

enum { CONFIG_UNSET = -1, CONFIG_MAX_COUNT = 1 << 20, CONFIG_MAX_PORT = 65535 };

/* A `*_config` key. A value that is a list has commas between its items; null values and deeper
 * maps are left out. */
struct config_section {
    int line; /* 0 if the section is missing or empty */
    struct env values;
};

/* A key that is missing or null is NULL, false, empty or CONFIG_UNSET. */
struct config {
    const char *path;        /* NULL if no file was read */
    struct strings warnings; /* each starts with "path:line: " */
    const char *text;        /* the file as it is, for whoever shows or rewrites it */
    size_t size;
    struct node root;

    enum distributed_type distributed_type;
    const char *distributed_type_name;
    int distributed_type_line;
    int num_processes;
    int num_processes_line;
    int num_machines;
    int machine_rank;
    const char *main_process_ip;
    int main_process_port;
    const char *main_training_function;
    const char *mixed_precision; /* "no", "fp16", "bf16" or "fp8" */
    bool downcast_bf16;
    bool use_cpu;
    bool debug;
    const char *gpu_ids; /* "all", or ids with commas between them */
    bool enable_cpu_affinity;
    const char *rdzv_backend;
    bool same_network;

    const char *tpu_name;
    const char *tpu_zone;
    bool tpu_use_cluster;
    bool tpu_use_sudo;
    struct strings tpu_vm;
    struct strings tpu_env; /* "NAME=value" */
    struct strings commands;
    const char *command_file;

    /* Checked, and in one spelling: dynamo_backend in capitals, dynamo_mode, and "True" or "False"
     * for dynamo_use_fullgraph, dynamo_use_dynamic and dynamo_use_regional_compilation. */
    struct config_section dynamo_config;
    /* As the file has them. */
    struct config_section deepspeed_config;
    struct config_section fp8_config;
    struct config_section fsdp_config;
    struct config_section megatron_lm_config;
    struct config_section mpirun_config;
    struct config_section parallelism_config;
};

/* What a run without a file gets. */
struct config config_defaults(void);

/* Where Accelerate looks when no file is named; NULL if the environment names no home. */
const char *config_default_path(struct arena *arena, struct env env);

/* `path` only labels the messages. */
int config_parse(struct arena *arena, const char *path, const char *text, size_t size,
                 struct config *config, struct error *err);

/* Reads `path`, or with NULL the default file if there is one. */
int config_load(struct arena *arena, const char *path, struct env env, struct config *config,
                struct error *err);
