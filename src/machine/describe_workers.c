#include "base/text.h"
#include "machine/describe.h"

#include <string.h>

/* A user can mend a variable, but not the metadata, and a job on this host alone can do without. */
static int blame_or_ignore(const struct reading *r, struct fact fact)
{
    if (!fact.is_from_metadata)
        return reading_blame(r, fact);
    describe_warn(r->arena, r->slice, "%s; ignoring it", r->err->message);
    return 0;
}

static int check_hosts(const struct reading *r, struct strings names, const char *source)
{
    const struct slice *slice = r->slice;
    for (size_t i = 0; i < names.count; i++) {
        if (slice_check_host_name(names.items[i], r->err) < 0)
            return error_context(r->err, "%s", source);
    }
    if (names.count == (size_t)shape_hosts(&slice->shape))
        return 0;
    return error_usage(r->err, "%s names %zu host%s, but this %s has %d (from %s)", source,
                       names.count, text_plural((long)names.count), shape_type(&slice->shape).text,
                       shape_hosts(&slice->shape), slice->source.bounds);
}

static bool take_hosts(const struct reading *r, struct fact list)
{
    struct strings names = metadata_parse_endpoints(r->arena, list.value);
    if (check_hosts(r, names, list.source) < 0)
        return false;
    r->slice->hosts = names;
    r->slice->source.hosts = list.source;
    r->slice->has_hosts_from_metadata = list.is_from_metadata;
    return true;
}

static void warn_of_shared_host(const struct reading *r)
{
    struct strings hosts = r->slice->hosts;
    for (size_t i = 1; i < hosts.count; i++) {
        if (text_equal(hosts.items[i - 1], hosts.items[i])) {
            describe_warn(r->arena, r->slice,
                          "%s puts two workers on %s, where their ports will clash; give each "
                          "worker a host or a Kubernetes pod of its own",
                          r->slice->source.hosts, hosts.items[i]);
            return;
        }
    }
}

/* On tpu7x GKE also lists an address for each worker. Elsewhere that list is a leftover. */
static int read_hosts(const struct reading *r, struct fact addresses)
{
    struct fact list = r->of[FACT_HOSTS];
    int count = shape_hosts(&r->slice->shape);
    if (count > 1 && r->names.count != (size_t)count && addresses.value &&
        !strstr(addresses.value, "localhost"))
        take_hosts(r, addresses);
    if (!r->slice->hosts.count && list.value && !take_hosts(r, list) &&
        blame_or_ignore(r, list) < 0)
        return -1;
    if (!r->slice->hosts.count && count == 1)
        take_hosts(r, (struct fact){.value = "localhost", .source = "the type"});
    warn_of_shared_host(r);
    return 0;
}

static int read_worker_id(const struct reading *r)
{
    struct slice *slice = r->slice;
    int last = shape_hosts(&slice->shape) - 1;
    struct fact id =
        last > 0 ? r->of[FACT_WORKER_ID] : (struct fact){.value = "0", .source = "the only host"};
    if (!id.value)
        return 0;
    if (!text_to_int(id.value, 0, last, &slice->worker_id)) {
        error_usage(r->err, "%s is '%.40s', not a worker from 0 to %d", id.source, id.value, last);
        return blame_or_ignore(r, id);
    }
    slice->source.worker_id = id.source;
    return 0;
}

int reading_find_workers(const struct reading *r, struct fact addresses)
{
    return read_hosts(r, addresses) < 0 ? -1 : read_worker_id(r);
}
