/* --hosts and --hostfile. */
#include "base/file.h"
#include "base/text.h"
#include "base/text_file.h"
#include "hosts/source.h"

#include <string.h>

/* `entry` is "[user@]host". */
static int add_host(struct target *target, const char *entry, struct error *err)
{
    struct arena *arena = target->arena;
    struct strings *hosts = &target->slices[0].hosts;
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
    target->logins = arena_grow(arena, target->logins, hosts->count, sizeof *target->logins);
    target->logins[hosts->count] = (struct login){.destination = entry};
    strings_push(arena, hosts, name);
    return 0;
}

/* What follows the name, such as MPI's "slots=4" or a comment, is not ours. */
static int read_host_file(struct target *target, const char *path, struct error *err)
{
    struct arena *arena = target->arena;
    if ((!target->is_restarting || file_is_regular(path)) &&
        text_file_read(target->lasting_arena, path, &target->host_file, err) < 0)
        return -1;
    struct strings lines = target->host_file;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = text_trim(arena_strdup(arena, lines.items[i]));
        size_t size = strcspn(line, " \t#");
        const char *rest = line + size + strspn(line + size, " \t");
        int result = 0;
        if (*rest && *rest != '#' && rest[strcspn(rest, "= \t")] != '=')
            result = error_usage(err, "expected one host on a line, and found '%s'", line);
        else if (size > 0)
            result = add_host(target, arena_strndup(arena, line, size), err);
        if (result < 0)
            return error_context(err, "%s:%zu", path, i + 1);
    }
    return 0;
}

static int find(struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct slice *slice = target->slices;
    slice->source.hosts = spec->hostfile ? spec->hostfile : "--hosts";
    struct strings entries = source_split(target->arena, spec->hosts);
    for (size_t i = 0; i < entries.count; i++) {
        if (add_host(target, entries.items[i], err) < 0)
            return error_context(err, "--hosts");
    }
    if (spec->hostfile && read_host_file(target, spec->hostfile, err) < 0)
        return -1;
    if (slice->hosts.count == 0)
        return error_usage(err, "%s names no host", slice->source.hosts);
    if (!spec->accelerator_type)
        return 0;
    return source_set_type(slice, spec->accelerator_type, slice->hosts.count, "--accelerator-type",
                           err);
}

static bool has_list(const struct job_spec *spec)
{
    return spec->hosts.count > 0;
}

static bool has_file(const struct job_spec *spec)
{
    return spec->hostfile;
}

const struct host_source LISTED_HOSTS = {
    .flag = "--hosts",
    .is_named = has_list,
    .must_be_asked = true,
    .find = find,
    .route = source_route_by_login,
};

const struct host_source HOST_FILE = {
    .flag = "--hostfile",
    .is_named = has_file,
    .must_be_asked = true,
    .find = find,
    .route = source_route_by_login,
};
