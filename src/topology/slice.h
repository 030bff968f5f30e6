/* One particular slice: its shape, its hosts, and where each fact came from. */
#pragma once

#include "base/arena.h"
#include "base/env.h"
#include "base/error.h"
#include "base/numbers.h"
#include "topology/shape.h"

enum { MAX_HOSTS = 4096, NO_WORKER = -1 };

/* How a slice that was cut out of a larger one lies on its hosts. Zeroed for a whole slice. */
struct part {
    struct shape whole;
    struct numbers workers; /* each host's number in the whole */
    unsigned chips;         /* a bit for each chip that it has of a host; 0 for all of them */
    bool is_one_device;     /* only the first of a chip's two devices is used */
};

struct slice {
    struct shape shape;
    struct strings hosts; /* addresses in worker order; empty for a bare type */
    int worker_id;        /* which of them this machine is, or NO_WORKER */
    int local_chips;      /* how many this machine's PCI bus shows */

    /* What shows that there is a TPU of a generation that we do not know, or NULL. Such a slice has
     * no shape. */
    const char *unknown_tpu;

    struct part part;

    /* What the platform says that libtpu would otherwise fetch from the metadata server: the
     * cabling, and the MEGASCALE_* variables of a multislice job. */
    struct env runtime_env;

    struct {
        const char *type;
        const char *bounds;
        const char *hosts;
        const char *worker_id;
    } source;
    bool has_hosts_from_metadata;

    struct strings warnings; /* what discovery ignored, or had to assume */
};

static inline bool slice_is_part(const struct slice *slice)
{
    return slice->part.workers.count || slice->part.chips;
}

/* Which of a host's chips the slice has. */
struct numbers slice_chips(struct arena *arena, const struct slice *slice);

/* When each process has as little as it can: a chip, or on tpu7x a core. */
int slice_processes_per_host(const struct slice *slice);

/* The error for whatever needs the shape of an unknown TPU. */
int slice_refuse_unknown(const struct slice *slice, struct error *err);

/* Refuses anything but a plain host name or IP address, since names end up in command lines
 * and comma-separated variables. */
int slice_check_host_name(const char *name, struct error *err);
