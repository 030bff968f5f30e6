#include "virtual/pod/phantoms.h"

const struct claim *const *phantoms_claim(struct arena *arena, const struct shape *shape,
                                          const struct claim *first)
{
    size_t tasks = first->addresses.count;
    size_t count = tasks * (size_t)first->multislice.slices;
    const struct claim **claims = (const struct claim **)arena_array(arena, count, sizeof *claims);
    int *taken_nodes = arena_array(
        arena, (size_t)shape_hosts(shape) * (size_t)first->multislice.slices, sizeof *taken_nodes);
    for (size_t place = 0; place < count; place++) {
        struct claim *claim = arena_array(arena, 1, sizeof *claim);
        *claim = *first;
        claim->task = (int)(place % tasks);
        claim->multislice.slice = (int)(place / tasks);
        claim->self = first->peers[claim->task];
        claim->self.worker += claim->multislice.slice * shape_hosts(shape);
        for (int i = 0; i < claim->node_count; i++)
            claim->nodes[i] += taken_nodes[claim->self.worker];
        taken_nodes[claim->self.worker] += claim->node_count;
        claims[place] = claim;
    }
    return claims;
}
