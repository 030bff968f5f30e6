#include "topology/slice.h"

#include <ctype.h>
#include <string.h>

enum { MAX_HOST_NAME = 253 };

struct numbers slice_chips(struct arena *arena, const struct slice *slice)
{
    if (!slice->part.chips)
        return numbers_below(arena, (size_t)bounds_volume(slice->shape.chips_per_host));
    struct numbers chips = {0};
    for (int chip = 0; slice->part.chips >> chip; chip++) {
        if (slice->part.chips >> chip & 1)
            numbers_push(arena, &chips, chip);
    }
    return chips;
}

int slice_processes_per_host(const struct slice *slice)
{
    return slice->part.is_one_device ? 1 : shape_nodes_per_host(&slice->shape);
}

int slice_refuse_unknown(const struct slice *slice, struct error *err)
{
    error_usage(err, "this TPU is of a generation that slicerun does not know (%s)",
                slice->unknown_tpu);
    return error_hint(err, "upgrade slicerun; this one can only start one process on each host, "
                           "and leave the TPU to the framework");
}

int slice_check_host_name(const char *name, struct error *err)
{
    if (!*name)
        return error_usage(err, "a host name is empty");
    if (*name == '-')
        return error_usage(err, "the host name '%s' starts with '-', like an option", name);
    if (strlen(name) > MAX_HOST_NAME)
        return error_usage(err, "the host name '%.40s...' is over %d bytes", name, MAX_HOST_NAME);
    for (const char *c = name; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr(".-_", *c))
            return error_usage(err, "'%s' is not a host name or an IPv4 address", name);
    }
    return 0;
}
