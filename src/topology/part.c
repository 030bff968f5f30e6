#include "topology/part.h"

#include "base/text.h"

enum { HALF_OF_LARGE_HOST = 4 };

static struct bounds chip_bounds(const struct shape *whole, unsigned chips)
{
    int count = __builtin_popcount(chips);
    if (count == 0)
        return whole->chips_per_host;
    return count == HALF_OF_LARGE_HOST ? BOUNDS(2, 2, 1) : BOUNDS(1, count, 1);
}

/* A slice may already be some of a host's chips, and then its chips are counted among those. */
static unsigned chips_on_host(unsigned of_slice, unsigned chosen)
{
    return of_slice && chosen ? chosen << __builtin_ctz(of_slice) : of_slice | chosen;
}

static int choose_block(struct arena *arena, const struct slice *whole, struct numbers workers,
                        int hosts, const struct layout *layout, struct block *block,
                        struct error *err)
{
    int own = whole->worker_id == NO_WORKER ? 0 : whole->worker_id;
    if (hosts == 1) {
        *block = (struct block){.size = BOUNDS(1, 1, 1)};
        numbers_push(arena, &block->workers, workers.count ? workers.at[0] : own);
        return 0;
    }
    if (workers.count)
        return layout_find_block(arena, layout, workers, block, err);
    *block = layout_block_around(arena, &whole->shape, layout, own, hosts);
    return 0;
}

struct slice part_of_hosts(struct arena *arena, const struct slice *whole, struct numbers workers)
{
    struct slice part = *whole;
    part.shape.hosts = BOUNDS((int)workers.count, 1, 1);
    part.part = (struct part){whole->shape, workers, .chips = whole->part.chips};
    part.runtime_env = (struct env){0};
    part.worker_id = numbers_find(workers, whole->worker_id);
    part.hosts = (struct strings){0};
    for (size_t i = 0; i < workers.count && whole->hosts.count > 0; i++)
        strings_push(arena, &part.hosts, whole->hosts.items[workers.at[i]]);
    if (part.hosts.count == 0 && workers.count == 1)
        strings_push(arena, &part.hosts, "localhost");
    return part;
}

int part_cut(struct arena *arena, const struct slice *whole, struct numbers workers,
             struct extent extent, const struct layout *layout, struct slice *part,
             struct error *err)
{
    struct block block;
    if (choose_block(arena, whole, workers, extent.hosts, layout, &block, err) < 0)
        return -1;
    struct slice cut = part_of_hosts(arena, whole, block.workers);
    cut.shape.hosts = block.size;
    cut.shape.chips_per_host = chip_bounds(&whole->shape, extent.chips);
    cut.part.chips = chips_on_host(whole->part.chips, extent.chips);
    cut.part.is_one_device = extent.is_one_device;
    *part = cut;
    return 0;
}

const char *part_caveat(const struct slice *part)
{
    int chips = __builtin_popcount(part->part.chips);
    if (part->part.workers.count > 1)
        return "neither JAX nor torch_xla supports a block of hosts; users report that it works "
               "with JAX on v4, v5p and v6e";
    if (chips == HALF_OF_LARGE_HOST && text_equal(part->shape.generation->name, "v5e"))
        return "neither JAX nor torch_xla supports half of a v5e host, and users report that it "
               "fails, since the chips are not numbered as they are cabled";
    if (chips > 1)
        return "torch_xla supports only one chip or whole hosts; these are the settings that Ray, "
               "vLLM and JAX's tests use for part of a host";
    return NULL;
}

const char *part_describe(struct arena *arena, const struct slice *part, const char *adjective)
{
    if (!slice_is_part(part))
        return arena_printf(arena, "%s%s", adjective, shape_type(&part->shape).text);
    struct numbers chips = slice_chips(arena, part);
    struct numbers workers = part->part.workers;
    const struct shape *whole = &part->part.whole;
    SCOPED_BUF text = {0};
    if (part->part.is_one_device)
        buf_puts(&text, "one core of ");
    if (part->part.chips)
        buf_printf(&text, "chip%s %s of ", text_plural((long)chips.count),
                   numbers_format(arena, chips));
    if (whole->generation && shape_hosts(whole) > 1)
        buf_printf(&text, "worker%s %s of ", text_plural((long)workers.count),
                   numbers_format(arena, workers));
    buf_printf(&text, "a %s%s", adjective, whole->generation ? shape_type(whole).text : "TPU host");
    return arena_copy_buf(arena, &text);
}
