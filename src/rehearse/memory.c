#include "rehearse/memory.h"

#include "base/hash.h"
#include "rehearse/program/origin.h"

#include <math.h>
#include <stdlib.h>

enum { LARGEST_SHOWN = 8, LARGEST_TRACED = 64 };

/* The gaps between arrays that one program of a step leaves for another, as in eager mode. */
static const double MOST_GAPS = 0.25;

/* Set-up is shown in place of the step if its peak is this much higher. */
static const double CLEARLY_HIGHER = 1.1;

static void band_of(const struct launched *launched, double resident, double limit, double *band)
{
    const struct program *program = launched->program;
    double live = launched->most_live;
    band[LOW] = live + program->least_bytes;
    /* The compiler recomputes only as much as it must to fit. */
    band[LIKELY] = fmax(live + program->thrifty_bytes, fmin(live + program->plain_bytes, limit));
    live += MOST_GAPS * fmax(0, live - resident);
    band[HIGH] = live + program->most_plain_bytes;
    if (live + program->most_thrifty_bytes <= limit)
        band[HIGH] = fmin(band[HIGH], limit);
}

/* The sizes of some of a program's arrays, sorted. */
struct size_set {
    uint64_t *hashes;
    size_t count;
};

static bool is_argument(const struct node *node)
{
    return node->kind == NODE_INPUT;
}

static bool is_new_result(const struct node *node)
{
    return node->is_result && node->kind != NODE_INPUT;
}

static struct size_set sizes_of(struct arena *arena, const struct block *entry,
                                bool (*is_wanted)(const struct node *))
{
    struct size_set set = {arena_array(arena, entry->count, sizeof *set.hashes), 0};
    for (const struct node *node = entry->nodes; node < entry->nodes + entry->count; node++) {
        if (is_wanted(node))
            set.hashes[set.count++] = hlo_sizes_hash(node->array);
    }
    qsort(set.hashes, set.count, sizeof *set.hashes, hash_compare);
    return set;
}

static bool is_in(struct size_set set, const struct hlo_array *array)
{
    uint64_t hash = hlo_sizes_hash(array);
    return bsearch(&hash, set.hashes, set.count, sizeof hash, hash_compare) != NULL;
}

static enum memory_part part_of(const struct block *entry, struct size_set arguments,
                                const struct node *node)
{
    bool is_outermost = entry->nodes <= node && node < entry->nodes + entry->count;
    if (node->kind == NODE_INPUT)
        return PART_RESIDENT;
    if (node->is_result && is_outermost)
        return PART_RESULTS;
    if (node->is_weight && node->op == HLO_ALL_GATHER)
        return PART_GATHERED;
    bool is_reduced = node->op == HLO_REDUCE_SCATTER && node->array->axes <= 2;
    return is_reduced || is_in(arguments, node->array) ? PART_GRADIENTS : PART_ACTIVATIONS;
}

static int compare_bytes(const void *a, const void *b)
{
    const struct array_group *first = a;
    const struct array_group *second = b;
    if (first->bytes != second->bytes)
        return first->bytes < second->bytes ? 1 : -1;
    return (first->example > second->example) - (first->example < second->example);
}

/* A loop's buffer is named after what the loop puts there. */
static const struct hlo_instruction *maker_of(const struct program *program,
                                              const struct node *node)
{
    for (size_t i = 0; node->kind == NODE_CARRY && i < program->site_count; i++) {
        const struct node *loop = program->sites[i].node;
        if (!loop->body || loop->instruction != node->instruction)
            continue;
        const struct node *nodes = loop->body->nodes;
        const struct node *made =
            &nodes[loop->body->results.at[node->array - loop->instruction->shape.arrays]];
        if (made->kind == NODE_UPDATE && made->operand_count > 1)
            made = &nodes[made->operands[1]];
        return made->instruction;
    }
    return node->instruction;
}

static int compare_keys(const void *a, const void *b)
{
    return hash_compare(&((const struct array_group *)a)->key,
                        &((const struct array_group *)b)->key);
}

static uint64_t key_of(const struct program *program, const struct array_group *array)
{
    const struct hlo_array *shape = array->example->array;
    uint64_t key =
        array->part == PART_RESIDENT ? HASH_START : origin_key(maker_of(program, array->example));
    key = hash_bytes(key, shape->type, strlen(shape->type));
    return hash_bytes(key, shape->sizes, shape->axes * sizeof *shape->sizes) + array->part;
}

/* Joins the groups of each key, and puts the largest first. Returns how many are left. */
static size_t merge(struct array_group *groups, size_t count)
{
    qsort(groups, count, sizeof *groups, compare_keys);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && groups[kept - 1].key == groups[i].key) {
            groups[kept - 1].count += groups[i].count;
            groups[kept - 1].bytes += groups[i].bytes;
        } else if (groups[i].bytes > 0) {
            groups[kept++] = groups[i];
        }
    }
    qsort(groups, kept, sizeof *groups, compare_bytes);
    return kept;
}

/* Tracing an array to its line is slow, so that is done only for the largest groups. Those that
 * then read alike are joined too. */
static void list_largest(struct arena *arena, const struct program *program,
                         struct array_group *groups, size_t count, struct memory_use *use)
{
    for (size_t i = 0; i < count; i++)
        groups[i].key = key_of(program, &groups[i]);
    count = merge(groups, count);
    count = count < LARGEST_TRACED ? count : LARGEST_TRACED;
    for (struct array_group *group = groups; group < groups + count; group++) {
        group->shape = hlo_array_text(arena, group->example->array);
        group->origin = origin_of(arena, &program->module, maker_of(program, group->example));
        const char *line = arena_printf(arena, "%u%s%s", group->part, group->shape, group->origin);
        group->key = hash_bytes(HASH_START, line, strlen(line));
        if (group->count > 1 && *group->origin && !strchr(group->origin, ':'))
            group->origin = arena_printf(arena, "%s and others", group->origin);
    }
    count = merge(groups, count);
    use->largest = groups;
    while (use->largest_count < count && use->largest_count < LARGEST_SHOWN &&
           groups[use->largest_count].bytes * 1000 > groups[0].bytes)
        use->largest_count++;
}

static void divide_peak(struct arena *arena, const struct replay *replay, struct memory_use *use)
{
    const struct program *program = use->fullest->program;
    const struct block *entry = program->entry;
    double extra = use->peak[LIKELY] - use->fullest->most_live;
    bool recomputes = use->peak[LIKELY] < use->fullest->most_live + program->plain_bytes;
    struct node_list live = {0};
    lifetimes_peak(entry, AS_COUNTED(recomputes ? RECOMPUTE_CHEAP : RECOMPUTE_NOTHING), arena,
                   &live);
    for (const struct node *node = entry->nodes; node < entry->nodes + entry->count; node++) {
        if (node->kind != NODE_INPUT)
            continue;
        live.at = arena_grow(arena, live.at, live.count, sizeof(struct node *));
        live.at[live.count++] = node;
    }
    struct size_set arguments = sizes_of(arena, entry, is_argument);
    struct array_group *arrays = arena_array(arena, live.count, sizeof *arrays);
    double sums[PART_COUNT] = {0};
    for (size_t i = 0; i < live.count; i++) {
        const struct node *node = live.at[i];
        arrays[i] = (struct array_group){.part = part_of(entry, arguments, node),
                                         .example = node,
                                         .count = 1,
                                         .bytes = node->bytes};
        sums[arrays[i].part] += node->bytes;
    }
    /* A result that has taken a donated argument's place adds nothing. */
    double temporaries = sums[PART_GRADIENTS] + sums[PART_GATHERED] + sums[PART_ACTIVATIONS];
    sums[PART_RESULTS] = fmin(sums[PART_RESULTS], fmax(0, extra - temporaries));
    sums[PART_RESIDENT] = fmin(replay->resident_bytes, use->fullest->most_live);
    double left = use->peak[LIKELY];
    for (int part = PART_RESIDENT; part < PART_ACTIVATIONS; part++)
        left -= use->parts[part] = fmin(left, sums[part]);
    use->parts[PART_ACTIVATIONS] = left;
    list_largest(arena, program, arrays, live.count, use);
}

static void look_at_arguments(struct arena *arena, const struct replay *replay,
                              struct memory_use *use)
{
    const struct block *entry = use->fullest->program->entry;
    struct size_set results = sizes_of(arena, entry, is_new_result);
    double known = 0;
    double sharded = 0;
    for (const struct node *node = entry->nodes; node < entry->nodes + entry->count; node++) {
        known += node->sharding.is_known ? node->bytes : 0;
        sharded += node->sharding.pieces > 1 ? node->bytes : 0;
        use->shards_state |= node->sharding.pieces > 1 && is_in(results, node->array);
    }
    use->sharded_share = known > 0 ? sharded / known : 0;
    /* Without SPMD the arguments say nothing, but whoever gathers weights has sharded them. */
    for (size_t i = 0; known == 0 && i < replay->program_count; i++) {
        if (replay->programs[i].step_launches > 0 &&
            replay->programs[i].program->gathered_bytes * 1000 > replay->resident_bytes)
            use->sharded_share = 1;
    }
}

struct memory_use memory_assess(struct arena *arena, const struct replay *replay)
{
    struct memory_use use = {
        .limit = (double)generation_usable_hbm(replay->hardware.shape.generation),
        .fullest = replay->programs,
    };
    double highest = 0;
    for (size_t i = 0; i < replay->program_count; i++) {
        const struct launched *launched = &replay->programs[i];
        double band[BOUND_COUNT];
        band_of(launched, replay->resident_bytes, use.limit, band);
        bool is_favoured = launched->step_launches > 0 || band[LIKELY] > use.limit;
        double height = band[LIKELY] * (is_favoured ? CLEARLY_HIGHER : 1);
        if (height > highest) {
            use.fullest = launched;
            highest = height;
        }
        for (int bound = LOW; bound < BOUND_COUNT; bound++)
            use.peak[bound] = fmax(use.peak[bound], band[bound]);
    }
    use.verdict = use.peak[LOW] > use.limit     ? MEMORY_TOO_LARGE
                  : use.peak[HIGH] <= use.limit ? MEMORY_FITS
                                                : MEMORY_DEPENDS;
    divide_peak(arena, replay, &use);
    look_at_arguments(arena, replay, &use);
    return use;
}

const char *memory_verdict_name(enum memory_verdict verdict)
{
    return verdict == MEMORY_FITS ? "fits" : verdict == MEMORY_DEPENDS ? "depends" : "too_large";
}
