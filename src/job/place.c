#include "job/place.h"

#include "base/text.h"
#include "base/text_file.h"
#include "job/which.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "virtual/pod/pod.h"

#include <string.h>

bool place_is_named(const struct options *options)
{
    return options->virtual_type || options->hosts.count || options->hostfile ||
           options->tpu_names.count;
}

static struct strings split_each(struct arena *arena, struct strings lists)
{
    struct strings items = {0};
    for (size_t i = 0; i < lists.count; i++)
        strings_extend(arena, &items, strings_split(arena, lists.items[i], ','));
    return items;
}

/* `entry` is "[user@]host". */
static int add_host(struct arena *arena, struct place *place, const char *entry, struct error *err)
{
    struct strings *hosts = &place->slices[0].hosts;
    const char *at = strrchr(entry, '@');
    const char *name = at ? at + 1 : entry;
    if (slice_check_host_name(name, err) < 0)
        return -1;
    if (at && slice_check_host_name(arena_strndup(arena, entry, (size_t)(at - entry)), err) < 0)
        return error_usage(err, "'%s' does not start with a user's name", entry);
    for (size_t i = 0; i < hosts->count; i++) {
        if (strcasecmp(hosts->items[i], name) == 0)
            return error_usage(err, "%s is named twice", name);
    }
    if (hosts->count == MAX_HOSTS)
        return error_usage(err, "there are more than %d hosts", MAX_HOSTS);
    place->logins = arena_grow(arena, place->logins, hosts->count, sizeof *place->logins);
    place->logins[hosts->count] = (struct login){.destination = entry};
    strings_push(arena, hosts, name);
    return 0;
}

/* What follows the name, such as MPI's "slots=4" or a comment, is not ours. */
static int read_host_file(struct arena *arena, const char *path, struct place *place,
                          struct error *err)
{
    struct strings lines;
    if (text_file_read(arena, path, &lines, err) < 0)
        return -1;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena_strdup(arena, lines.items[i]));
        size_t size = strcspn(line, " \t#");
        const char *rest = line + size + strspn(line + size, " \t");
        int result = 0;
        if (*rest && *rest != '#' && rest[strcspn(rest, "= \t")] != '=')
            result = error_usage(err, "expected one host on a line, and found '%s'", line);
        else if (size > 0)
            result = add_host(arena, place, arena_strndup(arena, line, size), err);
        if (result < 0)
            return error_context(err, "%s:%zu", path, i + 1);
    }
    return 0;
}

int place_set_type(struct slice *slice, const char *type, const char *source, struct error *err)
{
    if (shape_parse(type, &slice->shape, err) < 0)
        return -1;
    slice->source.type = source;
    slice->source.bounds = "the type";
    int hosts = shape_hosts(&slice->shape);
    if ((size_t)hosts != slice->hosts.count) {
        return error_usage(err, "a %s has %d host%s, but %s names %zu",
                           shape_type(&slice->shape).text, hosts, text_plural(hosts),
                           slice->source.hosts, slice->hosts.count);
    }
    return 0;
}

static int find_listed(const struct invocation *call, struct place *place, struct error *err)
{
    const struct options *options = &call->options;
    struct slice *slice = place->slices;
    slice->source.hosts = options->hostfile ? options->hostfile : "--hosts";
    struct strings entries = split_each(call->arena, options->hosts);
    for (size_t i = 0; i < entries.count; i++) {
        if (add_host(call->arena, place, entries.items[i], err) < 0)
            return error_context(err, "--hosts");
    }
    if (options->hostfile && read_host_file(call->arena, options->hostfile, place, err) < 0)
        return -1;
    if (slice->hosts.count == 0)
        return error_usage(err, "%s names no host", slice->source.hosts);
    if (!options->accelerator_type)
        return 0;
    return place_set_type(slice, options->accelerator_type, "--accelerator-type", err);
}

static int find_in_cloud(const struct invocation *call, struct place *place, struct error *err)
{
    const struct options *options = &call->options;
    struct strings names = split_each(call->arena, options->tpu_names);
    if (names.count == 0)
        return error_usage(err, "--tpu_name names no TPU");
    place->slice_count = names.count;
    place->slices = arena_array(call->arena, names.count, sizeof *place->slices);
    place->queries = arena_array(call->arena, names.count, sizeof *place->queries);
    size_t hosts = 0;
    for (size_t i = 0; i < names.count; i++) {
        if (strings_contain((struct strings){names.items, i}, names.items[i]))
            return error_usage(err, "--tpu_name names %s twice", names.items[i]);
        place->queries[i] = (struct gcloud_query){.name = names.items[i],
                                                  .zone = options->tpu_zone,
                                                  .project = options->project,
                                                  .uses_alpha = options->use_alpha,
                                                  .uses_internal_ip = options->internal_ip,
                                                  .uses_iap = options->tunnel_through_iap};
        struct tpu_node node;
        if (gcloud_describe(call->arena, &place->queries[i], &node, err) < 0)
            return -1;
        if (node.warning)
            say("warning: %s", node.warning);
        place->slices[i] = node.slice;
        for (size_t worker = 0; worker < node.slice.hosts.count; worker++, hosts++) {
            place->logins = arena_grow(call->arena, place->logins, hosts, sizeof *place->logins);
            place->logins[hosts] = node.logins[worker];
        }
    }
    return 0;
}

/* Discovery takes the flag for the variable, which it may overrule. A flag is binding. */
static int check_type_flag(const struct shape *named, struct slice *slice, struct error *err)
{
    if (named->generation != slice->shape.generation ||
        shape_chips(named) != shape_chips(&slice->shape)) {
        error_usage(err, "--accelerator-type says %s, but this is a %s (from %s)",
                    shape_type(named).text, shape_type(&slice->shape).text, slice->source.type);
        return error_hint(err, "leave the flag out; --workers and --chips choose part of a slice");
    }
    slice->source.type = "--accelerator-type";
    return 0;
}

static enum discover_need need_of(const struct options *options)
{
    if (options->workers)
        return NEED_WORKER_NUMBERS;
    return which_names_any(options->chips) ? NEED_OWN_CHIPS : NEED_SLICE;
}

static int find_here(const struct invocation *call, struct slice *slice, struct error *err)
{
    const char *type = call->options.accelerator_type;
    struct shape named = {0};
    struct env env = {0};
    env_apply(call->arena, &env, call->env);
    if (type) {
        if (shape_parse(type, &named, err) < 0)
            return -1;
        env_set(call->arena, &env, "TPU_ACCELERATOR_TYPE", type);
    }
    if (discover_for(call->arena, machine_root(env), env, need_of(&call->options), slice, err) <
            0 ||
        (type && check_type_flag(&named, slice, err) < 0))
        return -1;
    for (size_t i = 0; i < slice->warnings.count; i++)
        say("warning: %s", slice->warnings.items[i]);
    return 0;
}

int place_find(const struct invocation *call, bool ignores_local_tpu, struct place *place,
               struct error *err)
{
    const struct options *options = &call->options;
    struct slice *slice = arena_array(call->arena, 1, sizeof *slice);
    slice->worker_id = NO_WORKER;
    *place = (struct place){.slices = slice, .slice_count = 1};
    if (options->virtual_type) {
        place->kind = PLACE_VIRTUAL;
        struct shape shape;
        if (shape_parse(options->virtual_type, &shape, err) < 0)
            return -1;
        *slice = pod_describe(call->arena, &shape);
        return 0;
    }
    if (options->tpu_names.count) {
        place->kind = PLACE_CLOUD;
        return find_in_cloud(call, place, err);
    }
    if (options->hosts.count || options->hostfile) {
        place->kind = PLACE_LISTED;
        return find_listed(call, place, err);
    }
    return ignores_local_tpu ? 0 : find_here(call, slice, err);
}

struct strings place_hosts(struct arena *arena, const struct place *place)
{
    struct strings hosts = {0};
    for (size_t i = 0; i < place->slice_count; i++)
        strings_extend(arena, &hosts, place->slices[i].hosts);
    return hosts;
}
