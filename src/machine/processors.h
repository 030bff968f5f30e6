/* Counts the CPUs and GPUs that a process here may use, without loading a driver. */
#pragma once

#include "base/env.h"

struct processors {
    int cpus;
    int cores; /* hardware threads of one core count once */
    int gpus;
};

/* `root` is what stands for "/": empty on a real host. */
struct processors processors_count(const char *root, struct env env);

/* How many GPUs a value of CUDA_VISIBLE_DEVICES names. As in CUDA, a bad entry ends the list. */
int processors_listed_gpus(const char *list, int installed);
