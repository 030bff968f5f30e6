#include "hosts/source.h"

#include "base/text.h"

extern const struct host_source PHANTOM_POD, VIRTUAL_POD, CLOUD_TPU, LISTED_HOSTS, HOST_FILE,
    THIS_MACHINE;

const struct host_source *const HOST_SOURCES[] = {
    &PHANTOM_POD, &VIRTUAL_POD, &CLOUD_TPU, &LISTED_HOSTS, &HOST_FILE, &THIS_MACHINE, NULL,
};

const struct host_source *host_source_of(const struct job_spec *spec)
{
    const struct host_source *const *row = HOST_SOURCES;
    while ((*row)->is_named && !(*row)->is_named(spec))
        row++;
    return *row;
}

struct strings source_split(struct arena *arena, struct strings lists)
{
    struct strings items = {0};
    for (size_t i = 0; i < lists.count; i++)
        strings_extend(arena, &items, strings_split(arena, lists.items[i], ','));
    return items;
}

int source_route_to(struct target *target, size_t host, const struct login *login,
                    struct route *route, struct error *err)
{
    const struct job_spec *spec = target->spec;
    const char *name = target->hosts.items[host];
    if ((int)host == target->share.only_host) {
        *route =
            route_local(target->arena, target->install, name, (struct env){0}, spec->tpu_use_sudo);
        return 0;
    }
    target->remote_count++;
    if (spec->dry_run)
        return 0;
    if (!target->ssh.program.count &&
        ssh_create(target->lasting_arena, target->install, spec->ssh_config, login,
                   spec->host_timeout_ms, &target->ssh, err) < 0)
        return -1;
    *route = ssh_route(&target->ssh, login, name, spec->tpu_use_sudo);
    return 0;
}

int source_route_by_login(struct target *target, size_t host, struct route *route,
                          struct error *err)
{
    return source_route_to(target, host, &target->logins[target->workers.at[host]], route, err);
}

int source_set_type(struct slice *slice, const char *type, size_t spread, const char *origin,
                    struct error *err)
{
    if (shape_parse(type, &slice->shape, err) < 0)
        return -1;
    shape_spread_over(&slice->shape, spread);
    slice->source.type = origin;
    slice->source.bounds = "the type";
    int hosts = shape_hosts(&slice->shape);
    if ((size_t)hosts != slice->hosts.count) {
        return error_usage(err, "a %s has %d host%s, but %s names %zu",
                           shape_type(&slice->shape).text, hosts, text_plural(hosts),
                           slice->source.hosts, slice->hosts.count);
    }
    return 0;
}
