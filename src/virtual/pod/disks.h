/* The disks of virtual hosts that each have their own: a home and a temporary folder. They outlast
 * the pod, so that the user can see what each host wrote. */
#pragma once

#include "base/env.h"
#include "base/error.h"

struct disks {
    const char *folder; /* NULL if the hosts share this machine's */
    int lock;           /* keeps other pods from removing them */
};

/* Makes empty ones, and removes the oldest of other pods. */
int disks_create(struct arena *arena, struct env env, int hosts, struct disks *disks,
                 struct error *err);

/* Accepts zeroed ones. */
void disks_release(struct disks *disks);

const char *disks_home(struct arena *arena, const struct disks *disks, int worker);

/* Gives a host's disk a place in `host_folder`, on which disks_set_variables relies. */
int disks_attach(const struct disks *disks, int worker, const char *host_folder, struct error *err);

void disks_set_variables(struct arena *arena, const struct disks *disks, int worker,
                         const char *host_folder, struct env inherited, struct env *env);
