#include "machine/describe.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

void describe_warn(struct arena *arena, struct slice *slice, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    strings_push(arena, &slice->warnings, arena_vprintf(arena, format, args));
    va_end(args);
}

int reading_blame(const struct reading *r, struct fact fact)
{
    if (fact.is_from_metadata)
        return error_hint(r->err, DESCRIBE_BY_HAND);
    return error_hint(r->err, "correct or unset the variables that `env | grep TPU_` shows; to use "
                              "part of a slice, add --workers or --chips instead");
}

static int guess_type(const struct reading *r)
{
    struct shape *shape = &r->slice->shape;
    const struct generation *generation = r->chips.generation;
    bool has_bounds = r->of[FACT_HOST_BOUNDS].value || r->of[FACT_TOPOLOGY].value;
    struct fact id = r->of[FACT_WORKER_ID];
    r->slice->source.type = "the PCI bus";
    if (!has_bounds && r->names.count == 0 && id.value && !text_equal(id.value, "0")) {
        error_usage(r->err,
                    "%s is '%.40s', so this is one host of a pod, but nothing gives its type",
                    id.source, id.value);
        return error_hint(r->err, DESCRIBE_BY_HAND);
    }
    int hosts = !has_bounds && r->names.count > 1 ? (int)r->names.count : 1;
    if (shape_for_chips(generation, hosts * r->chips.count, shape))
        return 0;
    error_set(r->err, "found %d %s chips on each of %d host%s, which is no known slice",
              r->chips.count, generation->name, hosts, text_plural(hosts));
    return error_hint(r->err, "set TPU_ACCELERATOR_TYPE to the slice's type");
}

/* Part of a slice has a size that is not sold, such as v4-2. Its bounds give its shape. */
static bool read_unsold_type(const struct reading *r, int *cores)
{
    const char *type = r->of[FACT_TYPE].value;
    const char *dash = strchr(type, '-');
    if (!dash || !text_to_int(dash + 1, 1, INT_MAX, cores) || !r->of[FACT_HOST_BOUNDS].value ||
        !r->of[FACT_CHIP_BOUNDS].value)
        return false;
    const char *name = arena_strndup(r->arena, type, (size_t)(dash - type));
    r->slice->shape = (struct shape){generation_by_name(name), BOUNDS(1, 1, 1), BOUNDS(1, 1, 1)};
    return r->slice->shape.generation != NULL;
}

static int count_cores(const struct shape *shape)
{
    return shape_chips(shape) * shape->generation->cores_per_chip;
}

/* `cores` is how many the type claims. */
static int read_type(const struct reading *r, int *cores)
{
    struct shape *shape = &r->slice->shape;
    struct fact type = r->of[FACT_TYPE];
    r->slice->source.type = type.source;
    if (shape_parse(type.value, shape, r->err) == 0)
        *cores = count_cores(shape);
    else if (!read_unsold_type(r, cores))
        return error_context(r->err, "%s", type.source);
    if (r->chips.generation && r->chips.generation != shape->generation) {
        error_usage(r->err, "%s says %s, but this machine's chips are %s", type.source, type.value,
                    r->chips.generation->name);
        return reading_blame(r, type);
    }
    return 0;
}

static int parse_bounds(const struct reading *r, struct fact fact, struct bounds *bounds)
{
    if (fact.value && (!bounds_parse(fact.value, bounds) || bounds->at[AXIS_CORE] > 1)) {
        error_usage(r->err, "%s is '%.40s', not a box such as 2,2,1", fact.source, fact.value);
        return reading_blame(r, fact);
    }
    return 0;
}

/* Eight chips can be one host or two. The bus tells which, or else the number of hosts. */
static void guess_chips_per_host(const struct reading *r, int total)
{
    struct shape *shape = &r->slice->shape;
    int hosts = r->of[FACT_HOST_BOUNDS].value ? shape_hosts(shape) : (int)r->names.count;
    int count = r->chips.count;
    if (count == 0 && hosts * POD_CHIPS_PER_HOST == total)
        count = POD_CHIPS_PER_HOST;
    struct shape one_host;
    if (count <= total && shape_for_chips(shape->generation, count, &one_host))
        shape->chips_per_host = one_host.chips_per_host;
}

/* One type can have several shapes, so what the platform says beats the rule. */
static int read_bounds(const struct reading *r)
{
    struct shape *shape = &r->slice->shape;
    struct bounds grid = shape_chip_grid(shape);
    struct fact topology = r->of[FACT_TOPOLOGY];
    struct fact hosts = r->of[FACT_HOST_BOUNDS];
    struct fact chips = r->of[FACT_CHIP_BOUNDS];
    if (parse_bounds(r, topology, &grid) < 0 || parse_bounds(r, hosts, &shape->hosts) < 0)
        return -1;
    guess_chips_per_host(r, bounds_volume(grid));
    if (parse_bounds(r, chips, &shape->chips_per_host) < 0)
        return -1;
    struct fact decisive = hosts.value ? hosts : topology.value ? topology : chips;
    r->slice->source.bounds = decisive.value ? decisive.source : "the type";
    if (!hosts.value && !bounds_divide(grid, shape->chips_per_host, &shape->hosts)) {
        error_usage(r->err, "hosts of %s chips do not tile a slice of %s (from %s)",
                    bounds_format(shape->chips_per_host).text, bounds_format(grid).text,
                    r->slice->source.bounds);
        return reading_blame(r, decisive);
    }

    int per_host = bounds_volume(shape->chips_per_host);
    if (per_host > shape->generation->max_host_chips || shape_hosts(shape) > MAX_HOSTS ||
        (r->chips.count > 0 && per_host > r->chips.count)) {
        error_usage(r->err, "%d hosts of %d chips (from %s) cannot be this slice",
                    shape_hosts(shape), per_host,
                    chips.value ? chips.source : r->slice->source.bounds);
        return reading_blame(r, decisive);
    }
    return 0;
}

static void warn_if_overruled(const struct reading *r, struct fact fact, bool agrees)
{
    if (!fact.value || agrees)
        return;
    describe_warn(r->arena, r->slice,
                  "%s says %s, but %s makes this a %s, and the bounds win; --workers and --chips "
                  "choose part of a slice without variables",
                  fact.source, fact.value, r->slice->source.bounds,
                  shape_type(&r->slice->shape).text);
}

/* Part of a host goes by the type of a whole one, which is all that torch_xla knows. */
static bool is_part_of_named_host(const struct reading *r, int cores)
{
    const struct shape *shape = &r->slice->shape;
    int host_chips = r->chips.count ? r->chips.count : shape->generation->max_host_chips;
    return shape_hosts(shape) == 1 && count_cores(shape) < cores &&
           cores <= host_chips * shape->generation->cores_per_chip;
}

static int read_shape(const struct reading *r)
{
    const struct shape *shape = &r->slice->shape;
    int cores = 0;
    if ((r->of[FACT_TYPE].value ? read_type(r, &cores) : guess_type(r)) < 0 || read_bounds(r) < 0)
        return -1;
    warn_if_overruled(r, r->of[FACT_TYPE],
                      cores == count_cores(shape) || is_part_of_named_host(r, cores));
    warn_if_overruled(r, r->of[FACT_TOPOLOGY],
                      fact_has_volume(r->of[FACT_TOPOLOGY], shape_chips(shape)));
    return 0;
}

int describe_slice(struct arena *arena, const struct facts *facts, struct pci_chips chips,
                   struct slice *slice, struct error *err)
{
    *slice = (struct slice){.worker_id = NO_WORKER, .local_chips = chips.count};
    if (!facts->of[FACT_TYPE].value && !chips.generation)
        return 0;
    const char *list = facts->of[FACT_HOSTS].value;
    struct reading r = {arena, facts->of, chips, metadata_parse_endpoints(arena, list ? list : ""),
                        slice, err};
    env_apply(arena, &slice->runtime_env, facts->multislice);
    env_apply(arena, &slice->runtime_env, facts_cabling(arena, facts));
    return read_shape(&r) < 0 ? -1 : reading_find_workers(&r, facts->process_addresses);
}
