/* Sorts launches into families, and notes what came between one launch of a family and the next.
 * So a burst of reads or compiles, as when a model is saved, marks one step and not many.
 *
 * All functions need the ledger locked. A NULL device stands for all of the process's. */
#include "pjrt/trace/hooks.h"

enum { SIZE_TOLERANCE = 8 }; /* a family's programs differ in size by at most one part in this */

static struct {
    uint64_t launches;
    uint64_t reads;
    uint64_t compiles; /* counted at a program's first launch, which tells whose it is */
} totals[TRACE_MAX_DEVICES];

/* When every place is taken, the nearest in size has to do. */
static uint8_t choose_family(const struct trace_family *all, uint64_t size)
{
    uint8_t nearest = 0;
    uint64_t least = UINT64_MAX;
    uint8_t used = 0;
    for (; used < TRACE_MAX_FAMILIES && all[used].loop.steps; used++) {
        uint64_t gap = all[used].size > size ? all[used].size - size : size - all[used].size;
        if (gap < least) {
            least = gap;
            nearest = used;
        }
    }
    return least <= size / SIZE_TOLERANCE || used == TRACE_MAX_FAMILIES ? nearest : used;
}

static void add_step(struct trace_family *family, uint64_t reads, uint64_t compiles)
{
    struct trace_loop *loop = &family->loop;
    loop->waited_steps += loop->steps > 0 && reads != family->reads_seen;
    loop->steps++;
    if (compiles != family->compiles_seen) {
        loop->compiled_steps++;
        loop->last_compiled_step = loop->steps;
    }
    family->reads_seen = reads;
    family->compiles_seen = compiles;
}

void steps_add_launch(struct trace_slot *slot, struct program *program, const PJRT_Device *device,
                      size_t arguments)
{
    size_t index = devices_index(device);
    if (program->launches[index]++ == 0) {
        program->family[index] = choose_family(slot->families[index], program->size);
        totals[index].compiles += !program->is_from_cache;
    }
    slot->counts.names_devices |= device != NULL;
    if (program->launches[0] > slot->counts.steps)
        slot->counts.steps = program->launches[0];

    struct trace_family *family = &slot->families[index][program->family[index]];
    family->last_launch = ++totals[index].launches;
    if (family->loop.steps == 0) {
        family->size = program->size;
        family->first_launch = family->last_launch;
    }
    if (arguments > family->arguments)
        family->arguments = arguments;
    add_step(family, device ? totals[index].reads : slot->counts.reads, totals[index].compiles);
}

void steps_add_read(struct trace_slot *slot, const PJRT_Device *device)
{
    slot->counts.reads++;
    totals[devices_index(device)].reads++;
}

void steps_add_told(struct trace_slot *slot)
{
    struct trace_family *told = &slot->told;
    if (told->loop.steps == 0)
        told->first_launch = totals->launches;
    add_step(told, slot->counts.reads, totals->compiles);
}
