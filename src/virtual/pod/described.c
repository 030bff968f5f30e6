#include "virtual/pod/described.h"

#include "virtual/pod/pod.h"

#include <string.h>

static int read_name(struct arena *arena, const char *name, struct shape *shape, struct error *err)
{
    char *type = arena_strdup(arena, name);
    char *separator = strpbrk(type, ":=");
    if (!separator)
        return error_set(err, "Invalid topology name '%s'. Expected a form such as v4:2x2x2.",
                         name);
    *separator = '-';
    if (shape_parse(type, shape, err) < 0)
        return error_context(err, "Invalid topology name '%s'", name);
    return 0;
}

int described_build(struct arena *arena, const char *name, int slices, struct shape *shape,
                    struct mesh *mesh, struct error *err)
{
    if (*name && read_name(arena, name, shape, err) < 0)
        return -1;
    if (slices < 1)
        return error_set(err, "Invalid num_slices %d.", slices);
    long devices = (long)slices * shape_devices(shape);
    if (devices > TPU_MAX_DEVICES) {
        return error_set(err, "The virtual TPU compiles for at most %d devices, not %ld.",
                         TPU_MAX_DEVICES, devices);
    }
    struct strings hosts = {0};
    for (int slice = 0; slice < slices; slice++)
        strings_extend(arena, &hosts, pod_describe(arena, shape, slice).hosts);
    const struct claim *claims[TPU_MAX_DEVICES];
    for (size_t worker = 0; worker < hosts.count; worker++) {
        struct claim *claim = arena_array(arena, 1, sizeof *claim);
        if (claim_resolve(arena, shape, hosts, (int)worker, (struct env){0}, claim, err) < 0)
            return -1;
        claims[worker] = claim;
    }
    return mesh_build(arena, shape, CABLING_SHUFFLED, claims, mesh, err);
}
