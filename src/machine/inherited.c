/* Weighs variables that a user, an image or an earlier job left against the slice that was found.
 */
#include "machine/describe.h"

#include "base/text.h"

static bool names_type(const char *type, const struct shape *real)
{
    struct shape named;
    struct error ignored;
    return shape_parse(type, &named, &ignored) == 0 && named.generation == real->generation &&
           shape_chips(&named) == shape_chips(real);
}

static bool names_hosts(struct arena *arena, const char *list, const struct shape *real)
{
    struct strings names = metadata_parse_endpoints(arena, list);
    struct error ignored;
    for (size_t i = 0; i < names.count; i++) {
        if (slice_check_host_name(names.items[i], &ignored) < 0)
            return false;
    }
    return names.count == (size_t)shape_hosts(real);
}

/* A list of one's own may have the hosts in another order. */
static bool names_worker(const struct facts *facts, const struct slice *real)
{
    int id;
    return text_to_int(facts->of[FACT_WORKER_ID].value, 0, shape_hosts(&real->shape) - 1, &id) &&
           (id == real->worker_id || real->worker_id == NO_WORKER || facts->of[FACT_HOSTS].value);
}

static bool may_be_true(struct arena *arena, const struct facts *facts, enum fact_kind kind,
                        const struct slice *real)
{
    struct fact fact = facts->of[kind];
    switch (kind) {
    case FACT_TYPE:
        return names_type(fact.value, &real->shape);
    case FACT_TOPOLOGY:
        return fact_has_volume(fact, shape_chips(&real->shape));
    case FACT_HOST_BOUNDS:
        return fact_has_volume(fact, shape_hosts(&real->shape));
    case FACT_CHIP_BOUNDS:
        return fact_has_volume(fact, bounds_volume(real->shape.chips_per_host));
    case FACT_HOSTS:
        return names_hosts(arena, fact.value, &real->shape);
    case FACT_WORKER_ID:
        return names_worker(facts, real);
    default:
        return true;
    }
}

struct strings inherited_drop_contradictions(struct arena *arena, struct facts *facts,
                                             const struct slice *real)
{
    struct strings dropped = {0};
    for (enum fact_kind kind = 0; kind < FACT_COUNT; kind++) {
        struct fact *fact = &facts->of[kind];
        if (fact->value && !may_be_true(arena, facts, kind, real)) {
            strings_push(arena, &dropped,
                         arena_printf(arena, "%s=%.60s", fact->source, fact->value));
            *fact = (struct fact){0};
        }
    }
    if (dropped.count > 0) /* that is the cabling of the other slice */
        facts->of[FACT_WRAP] = facts->of[FACT_TWIST] = (struct fact){0};
    return dropped;
}

/* A bit for each chip listed, or 0 unless the list has `wanted` of the host's chips. On tpu7x it
 * may count the two halves of each. */
static unsigned parse_visible(struct arena *arena, const char *list, int wanted, int host_chips,
                              int nodes_per_chip)
{
    struct strings ids = strings_split(arena, list, ',');
    int ids_per_chip = ids.count == (size_t)wanted ? 1 : nodes_per_chip;
    unsigned chips = 0;
    for (size_t i = 0; i < ids.count; i++) {
        int id;
        if (!text_to_int(ids.items[i], 0, host_chips * ids_per_chip - 1, &id))
            return 0;
        chips |= 1U << (id / ids_per_chip);
    }
    return __builtin_popcount(chips) == wanted ? chips : 0;
}

void inherited_find_chips(struct arena *arena, struct env env, struct slice *slice)
{
    const struct generation *generation = slice->shape.generation;
    int wanted = bounds_volume(slice->shape.chips_per_host);
    int host_chips = generation->max_host_chips;
    if (slice->local_chips > 0 && slice->local_chips < host_chips)
        host_chips = slice->local_chips;
    if (wanted >= host_chips || (slice->local_chips == 0 && shape_hosts(&slice->shape) > 1))
        return;
    const char *list = env_get(env, "TPU_VISIBLE_CHIPS");
    list = list ? list : env_get(env, "TPU_VISIBLE_DEVICES");
    slice->part.chips =
        parse_visible(arena, list ? list : "", wanted, host_chips, generation->nodes_per_chip);
    if (slice->part.chips || slice->local_chips == 0)
        return;
    slice->part.chips = (1U << wanted) - 1;
    describe_warn(arena, slice,
                  "the slice has %d of this host's %d chips, and TPU_VISIBLE_CHIPS does not say "
                  "which; taking the first (--chips chooses without variables)",
                  wanted, host_chips);
}

static int count_chips(const char *text)
{
    struct bounds bounds;
    return text && bounds_parse(text, &bounds) ? bounds_volume(bounds) / bounds.at[AXIS_CORE] : 0;
}

void inherited_check_process_bounds(struct arena *arena, struct env env, struct slice *slice)
{
    const char *processes = env_get(env, "TPU_PROCESS_BOUNDS");
    const char *each = env_get(env, "TPU_CHIPS_PER_PROCESS_BOUNDS");
    int chips = count_chips(processes) *
                (each ? count_chips(each) : bounds_volume(slice->shape.chips_per_host));
    if (chips == 0 || chips >= shape_chips(&slice->shape))
        return;
    describe_warn(arena, slice,
                  "TPU_PROCESS_BOUNDS%s would use %d of this %s's %d chips, but slicerun sets "
                  "per-process variables itself; choose a part with --workers or --chips",
                  each ? " with TPU_CHIPS_PER_PROCESS_BOUNDS" : "", chips,
                  shape_type(&slice->shape).text, shape_chips(&slice->shape));
}
