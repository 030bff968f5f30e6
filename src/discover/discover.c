#include "discover/discover.h"

#include "base/text.h"
#include "discover/metadata.h"
#include "discover/pci.h"

struct fact {
    const char *value; /* NULL if nobody knows */
    const char *source;
};

struct sources {
    struct arena *arena;
    struct env env;
    const char *server;
    struct env tpu_env;
    struct pci_chips chips;
    struct error *err;
};

/* tpu-env spells its keys with and without the TPU_ of the variables. */
static struct fact find(const struct sources *s, const char *variable)
{
    const char *value = env_get(s->env, variable);
    if (value)
        return (struct fact){value, variable};
    const char *short_key = text_after(variable, "TPU_");
    const char *key = short_key && env_get(s->tpu_env, short_key) ? short_key : variable;
    return (struct fact){env_get(s->tpu_env, key),
                         arena_printf(s->arena, "metadata tpu-env %s", key)};
}

static int ask_if_unknown(const struct sources *s, const char *attribute, struct fact *fact)
{
    if (fact->value || !s->server)
        return 0;
    fact->source = arena_printf(s->arena, "metadata %s", attribute);
    const char *key = arena_printf(s->arena, "attributes/%s", attribute);
    if (metadata_get(s->arena, s->server, key, &fact->value, s->err) < 0)
        return -1;
    if (text_is_empty(fact->value))
        fact->value = NULL;
    return 0;
}

static int blame_variables(const struct sources *s)
{
    return error_hint(s->err, "look for wrong or stale variables with `env | grep TPU_`");
}

static int read_type(const struct sources *s, struct slice *slice)
{
    struct fact type = find(s, "TPU_ACCELERATOR_TYPE");
    if (ask_if_unknown(s, "accelerator-type", &type) < 0)
        return -1;
    const struct generation *on_bus = s->chips.generation;
    slice->source.type = type.value ? type.source : "the PCI bus";
    if (!type.value) {
        if (on_bus && !shape_for_chips(on_bus, s->chips.count, &slice->shape)) {
            error_set(s->err, "found %d %s chips, which is no known host", s->chips.count,
                      on_bus->name);
            return error_hint(s->err, "set TPU_ACCELERATOR_TYPE to the slice's type");
        }
        return 0;
    }
    if (shape_parse(type.value, &slice->shape, s->err) < 0)
        return error_context(s->err, "%s", type.source);
    if (on_bus && on_bus != slice->shape.generation) {
        error_usage(s->err, "%s says %s, but this machine's chips are %s", type.source, type.value,
                    on_bus->name);
        return error_hint(s->err, "correct or unset TPU_ACCELERATOR_TYPE");
    }
    return 0;
}

static int parse_bounds(const struct sources *s, struct fact fact, struct bounds *bounds)
{
    if (fact.value && (!bounds_parse(fact.value, bounds) || bounds->at[AXIS_CORE] > 1)) {
        error_usage(s->err, "%s is '%s', not a box such as 2,2,1", fact.source, fact.value);
        return blame_variables(s);
    }
    return 0;
}

/* One type can have several shapes, so what the platform says beats the rule. */
static int read_bounds(const struct sources *s, struct slice *slice)
{
    struct shape *shape = &slice->shape;
    struct bounds grid = shape_chip_grid(shape);
    struct fact topology = find(s, "TPU_TOPOLOGY");
    struct fact hosts = find(s, "TPU_HOST_BOUNDS");
    struct fact chips = find(s, "TPU_CHIPS_PER_HOST_BOUNDS");
    if (!chips.value && s->chips.count > 0 &&
        s->chips.count != bounds_volume(shape->chips_per_host)) {
        struct shape one_host;
        if (shape_for_chips(shape->generation, s->chips.count, &one_host))
            shape->chips_per_host = one_host.chips_per_host;
    }
    if (parse_bounds(s, topology, &grid) < 0 || parse_bounds(s, hosts, &shape->hosts) < 0 ||
        parse_bounds(s, chips, &shape->chips_per_host) < 0)
        return -1;
    if (!hosts.value && !bounds_divide(grid, shape->chips_per_host, &shape->hosts)) {
        error_usage(s->err, "hosts of %s chips do not tile a slice of %s",
                    bounds_format(shape->chips_per_host).text, bounds_format(grid).text);
        return blame_variables(s);
    }
    slice->source.bounds = hosts.value      ? hosts.source
                           : topology.value ? topology.source
                                            : "the type";

    int per_host = bounds_volume(shape->chips_per_host);
    if (per_host > shape->generation->max_host_chips || shape_hosts(shape) > MAX_HOSTS ||
        (s->chips.count > 0 && per_host > s->chips.count)) {
        error_usage(s->err, "%d hosts of %d chips (from %s) cannot be this slice",
                    shape_hosts(shape), per_host,
                    chips.value ? chips.source : slice->source.bounds);
        return error_hint(s->err, "correct or unset TPU_HOST_BOUNDS and TPU_CHIPS_PER_HOST_BOUNDS");
    }
    return 0;
}

static int read_hosts(const struct sources *s, struct slice *slice)
{
    size_t count = (size_t)shape_hosts(&slice->shape);
    struct fact names = find(s, "TPU_WORKER_HOSTNAMES");
    if (ask_if_unknown(s, "worker-network-endpoints", &names) < 0)
        return -1;
    if (!names.value && count == 1)
        names = (struct fact){"localhost", "the type"};
    if (!names.value)
        return 0;

    slice->hosts = metadata_parse_endpoints(s->arena, names.value);
    slice->source.hosts = names.source;
    if (slice->hosts.count != count) {
        error_usage(s->err, "%s names %zu host%s, but this %s has %zu (from %s)", names.source,
                    slice->hosts.count, text_plural((long)slice->hosts.count),
                    shape_type(&slice->shape).text, count, slice->source.bounds);
        return blame_variables(s);
    }
    for (size_t i = 0; i < count; i++) {
        if (slice_check_host_name(slice->hosts.items[i], s->err) < 0) {
            error_context(s->err, "%s", names.source);
            return blame_variables(s);
        }
    }
    return 0;
}

static int read_worker_id(const struct sources *s, struct slice *slice)
{
    int last = shape_hosts(&slice->shape) - 1;
    struct fact id = find(s, "TPU_WORKER_ID");
    if (last == 0) {
        slice->worker_id = 0;
        slice->source.worker_id = "the only host";
        return 0;
    }
    if (ask_if_unknown(s, "agent-worker-number", &id) < 0)
        return -1;
    if (id.value && !text_to_int(id.value, 0, last, &slice->worker_id)) {
        error_usage(s->err, "%s is '%s', not a worker from 0 to %d", id.source, id.value, last);
        return blame_variables(s);
    }
    slice->source.worker_id = id.value ? id.source : NULL;
    return 0;
}

static void read_runtime_env(const struct sources *s, struct slice *slice)
{
    struct strings names = {0};
    strings_extend(s->arena, &names, STRINGS("TPU_TOPOLOGY_WRAP", "TPU_TOPOLOGY_ALT"));
    const struct env both[] = {s->tpu_env, s->env};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        for (size_t v = 0; v < both[i].count; v++) {
            if (text_after(both[i].vars[v].name, "MEGASCALE_"))
                strings_push(s->arena, &names, both[i].vars[v].name);
        }
    }
    for (size_t i = 0; i < names.count; i++) {
        const char *value = find(s, names.items[i]).value;
        if (value)
            env_set(s->arena, &slice->runtime_env, names.items[i], value);
    }
    const char *wrap = env_get(s->tpu_env, "WRAP");
    if (wrap && !env_get(slice->runtime_env, "TPU_TOPOLOGY_WRAP"))
        env_set(s->arena, &slice->runtime_env, "TPU_TOPOLOGY_WRAP", wrap);
    const char *twist = env_get(s->tpu_env, "ALT");
    if (twist && !env_get(slice->runtime_env, "TPU_TOPOLOGY_ALT"))
        env_set(s->arena, &slice->runtime_env, "TPU_TOPOLOGY_ALT", twist);
}

const char *discover_metadata_server(const char *root, struct env env)
{
    const char *named = env_get(env, "GCE_METADATA_HOST");
    if (named)
        return named;
    bool is_tpu_vm = pci_is_compute_engine(root) && pci_find_chips(root).count > 0;
    return is_tpu_vm ? METADATA_DEFAULT_SERVER : NULL;
}

int discover_slice(struct arena *arena, const char *root, struct env env, struct slice *slice,
                   struct error *err)
{
    struct sources s = {.arena = arena, .env = env, .chips = pci_find_chips(root), .err = err};
    *slice = (struct slice){.worker_id = NO_WORKER, .local_chips = s.chips.count};
    if (!env_get(env, "TPU_SKIP_MDS_QUERY"))
        s.server = discover_metadata_server(root, env);

    struct fact tpu_env = {0};
    if (ask_if_unknown(&s, "tpu-env", &tpu_env) < 0)
        return -1;
    if (tpu_env.value)
        s.tpu_env = metadata_parse_tpu_env(arena, tpu_env.value);

    if (read_type(&s, slice) < 0)
        return -1;
    if (!slice->shape.generation)
        return 0;
    read_runtime_env(&s, slice);
    if (read_bounds(&s, slice) < 0 || read_hosts(&s, slice) < 0)
        return -1;
    return read_worker_id(&s, slice);
}
