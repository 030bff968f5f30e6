#include "virtual/pod/claim.h"

#include "base/text.h"
#include "topology/variables.h"
#include "virtual/pod/multislice.h"
#include "wire/tpu_protocol.h"
#include "wire/virtual_hosts.h"

#include <limits.h>
#include <string.h>

struct context {
    struct arena *arena;
    const struct shape *shape;
    struct strings hosts;
    struct env variables;
    bool has_metadata;
    struct error *err;
};

bool endpoint_equal(struct endpoint a, struct endpoint b)
{
    return a.worker == b.worker && a.port == b.port;
}

/* The name of the variable that is in force. */
static const char *newer_or_older(const struct context *c, const char *newer, const char *older)
{
    return env_get(c->variables, newer) ? newer : older;
}

static int read_bounds(const struct context *c, const char *name, struct bounds *bounds)
{
    const char *text = env_get(c->variables, name);
    if (text && (strpbrk(text, "xX") || !bounds_parse(text, bounds)))
        return error_set(c->err, "Invalid %s '%s'. Expected a form such as 2,2,1.", name, text);
    return 0;
}

int claim_read_int(struct env variables, const char *name, int min, int max, int *value,
                   struct error *err)
{
    const char *text = env_get(variables, name);
    if (text && !text_to_int(text, min, max, value))
        return error_set(err, "Invalid %s '%s'. Expected %d to %d.", name, text, min, max);
    return 0;
}

/* The smallest box around the claimed chips. */
static struct bounds box_around_nodes(const struct shape *shape, const struct claim *claim)
{
    struct bounds box = BOUNDS(1, 1, 1);
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++) {
        unsigned places = 0;
        for (int i = 0; i < claim->node_count; i++) {
            int chip = claim->nodes[i] / shape->generation->nodes_per_chip;
            places |= 1U << bounds_position(shape->chips_per_host, chip).at[axis];
        }
        box.at[axis] = __builtin_popcount(places);
    }
    return box;
}

static int read_nodes(const struct context *c, struct claim *claim)
{
    int available = shape_nodes_per_host(c->shape);
    int nodes_per_chip = c->shape->generation->nodes_per_chip;
    int split = claim->process_bounds.at[AXIS_CORE];
    claim->node_count = bounds_volume(claim->chip_bounds) * nodes_per_chip / split;
    if (nodes_per_chip % split != 0 || claim->chip_bounds.at[AXIS_CORE] > 1 ||
        claim->node_count > available) {
        return error_set(c->err, "Process bounds %s with chip bounds %s do not fit a host of %s.",
                         bounds_format(claim->process_bounds).text,
                         bounds_format(claim->chip_bounds).text, shape_type(c->shape).text);
    }
    const char *name = newer_or_older(c, "TPU_VISIBLE_CHIPS", "TPU_VISIBLE_DEVICES");
    const char *text = env_get(c->variables, name);
    struct strings visible = strings_split(c->arena, text ? text : "", ',');
    /* torch_xla's own tests on a TPU count on this: a process with no peers takes all it sees. */
    bool outgrows_bounds = bounds_volume(claim->process_bounds) == 1 &&
                           visible.count > (size_t)claim->node_count &&
                           visible.count <= (size_t)available;
    if (outgrows_bounds)
        claim->node_count = (int)visible.count;
    if (text && visible.count != (size_t)claim->node_count) {
        return error_set(c->err, "%s '%s' does not match the chip bounds %s, which need %d.", name,
                         text, bounds_format(claim->chip_bounds).text, claim->node_count);
    }
    unsigned seen = 0;
    for (int i = 0; i < claim->node_count; i++) {
        int *node = &claim->nodes[i];
        *node = i;
        if ((text && !text_to_int(visible.items[i], 0, available - 1, node)) ||
            seen & 1U << *node) {
            return error_set(c->err, "Invalid %s '%s'. Expected different numbers from 0 to %d.",
                             name, text, available - 1);
        }
        seen |= 1U << *node;
    }
    if (outgrows_bounds)
        claim->chip_bounds = box_around_nodes(c->shape, claim);
    return 0;
}

static struct strings read_addresses(const struct context *c, const struct claim *claim)
{
    const char *listed = env_get(c->variables, "TPU_PROCESS_ADDRESSES");
    if (listed)
        return strings_split(c->arena, listed, ',');

    const char *names = env_get(c->variables, "TPU_WORKER_HOSTNAMES");
    size_t per_slice = (size_t)shape_hosts(c->shape);
    struct strings hosts = {c->hosts.items + (size_t)claim->self.worker / per_slice * per_slice,
                            per_slice};
    if (names || !c->has_metadata)
        hosts = strings_split(c->arena, names ? names : "localhost", ',');
    struct strings addresses = {0};
    for (size_t i = 0; i < hosts.count; i++) {
        strings_push(c->arena, &addresses,
                     arena_printf(c->arena, "%s:%d", hosts.items[i], claim->self.port));
    }
    return addresses;
}

int claim_find_host(struct strings hosts, const char *host, int own_worker)
{
    if (text_equal(host, "localhost") || text_equal(host, "127.0.0.1"))
        return own_worker;
    for (size_t worker = 0; worker < hosts.count; worker++) {
        if (text_equal(host, hosts.items[worker]))
            return (int)worker;
    }
    return virtual_worker_named(host, (int)hosts.count);
}

static bool resolve(const struct context *c, const char *address, int own_worker,
                    struct endpoint *to)
{
    const char *colon = strrchr(address, ':');
    if (!colon || !text_to_int(colon + 1, 1, MAX_PORT, &to->port))
        return false;
    const char *host = arena_strndup(c->arena, address, (size_t)(colon - address));
    to->worker = claim_find_host(c->hosts, host, own_worker);
    int per_slice = shape_hosts(c->shape);
    return to->worker >= 0 && to->worker / per_slice == own_worker / per_slice;
}

static int resolve_peers(const struct context *c, struct claim *claim)
{
    size_t count = claim->addresses.count;
    claim->peers = arena_array(c->arena, count, sizeof *claim->peers);
    for (size_t i = 0; i < count; i++) {
        const char *address = claim->addresses.items[i];
        if (!resolve(c, address, claim->self.worker, &claim->peers[i])) {
            return error_set(c->err,
                             "Failed to establish SliceBuilder grpc channel to %s. No host "
                             "of this slice has that address.",
                             address);
        }
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (endpoint_equal(claim->peers[earlier], claim->peers[i]))
                return error_set(c->err, "The process address %s is listed twice.", address);
        }
    }
    return 0;
}

static int check_own_place(const struct context *c, const struct claim *claim)
{
    size_t count = claim->addresses.count;
    if ((size_t)claim->task >= count)
        return error_set(c->err, "Invalid task id %d in a slice of %zu processes.", claim->task,
                         count);
    for (size_t task = 0; task < count; task++) {
        if (!endpoint_equal(claim->peers[task], claim->self))
            continue;
        if (task == (size_t)claim->task)
            return 0;
        return error_set(c->err,
                         "This process has task id %d, but its address %s is that of task %zu.",
                         claim->task, claim->addresses.items[task], task);
    }
    return error_set(c->err,
                     "Could not find SliceBuilder port %d in any of the %zu ports provided in "
                     "tpu_process_addresses for %s.",
                     claim->self.port, count, c->hosts.items[claim->self.worker]);
}

static int check_size(const struct context *c, const struct claim *claim)
{
    int expected = bounds_volume(claim->process_bounds);
    if (claim->addresses.count != (size_t)expected) {
        return error_set(c->err,
                         "Invalid --2a886c8_slice_builder_worker_addresses specified. Expected %d "
                         "worker addresses, got %zu.",
                         expected, claim->addresses.count);
    }
    return 0;
}

int claim_check_device_count(const struct shape *shape, const struct claim *claim,
                             struct error *err)
{
    int devices = claim->multislice.slices * bounds_volume(claim->process_bounds) *
                  claim->node_count * generation_devices_per_node(shape->generation);
    if (devices > TPU_MAX_DEVICES) {
        return error_set(err, "The virtual TPU runs at most %d devices together, not %d.",
                         TPU_MAX_DEVICES, devices);
    }
    return 0;
}

int claim_resolve(struct arena *arena, const struct shape *shape, struct strings hosts, int worker,
                  struct env variables, struct claim *claim, struct error *err)
{
    bool has_metadata = !env_get(variables, "TPU_SKIP_MDS_QUERY");
    const struct context *c = &(struct context){arena, shape, hosts, variables, has_metadata, err};
    *claim = (struct claim){.self = {worker, LIBTPU_DEFAULT_PORT},
                            .task = has_metadata ? worker % shape_hosts(shape) : 0,
                            .process_bounds = has_metadata ? shape->hosts : BOUNDS(1, 1, 1),
                            .chip_bounds = shape->chips_per_host};

    const char *process_bounds = newer_or_older(c, "TPU_PROCESS_BOUNDS", "TPU_HOST_BOUNDS");
    const char *chip_bounds =
        newer_or_older(c, "TPU_CHIPS_PER_PROCESS_BOUNDS", "TPU_CHIPS_PER_HOST_BOUNDS");
    const char *task = newer_or_older(c, "CLOUD_TPU_TASK_ID", "TPU_WORKER_ID");
    if (read_bounds(c, process_bounds, &claim->process_bounds) < 0 ||
        read_bounds(c, chip_bounds, &claim->chip_bounds) < 0 ||
        claim_read_int(variables, task, 0, INT_MAX, &claim->task, err) < 0 ||
        claim_read_int(variables, "TPU_PROCESS_PORT", 1, MAX_PORT, &claim->self.port, err) < 0 ||
        read_nodes(c, claim) < 0)
        return -1;

    claim->addresses = read_addresses(c, claim);
    if (check_size(c, claim) < 0)
        return -1;
    /* Kaggle's word for a process that has no peers. */
    if (claim->addresses.count == 1 && text_equal(claim->addresses.items[0], "local"))
        claim->addresses.items[0] = arena_printf(arena, "localhost:%d", claim->self.port);
    if (resolve_peers(c, claim) < 0 || check_own_place(c, claim) < 0)
        return -1;
    return multislice_resolve(arena, shape, hosts, variables, claim, err);
}

/* Processes that have no peers need no port, so several may have the same address. */
bool claim_lists(const struct claim *a, const struct claim *b)
{
    for (size_t task = 0; task < a->addresses.count && a->addresses.count > 1; task++) {
        if (endpoint_equal(a->peers[task], b->self))
            return true;
    }
    return a == b;
}

int claim_check_agreement(const struct claim *a, const struct claim *b, struct error *err)
{
    const char *first = a->addresses.items[a->task];
    const char *second = b->addresses.items[b->task];
    if (!bounds_equal(a->process_bounds, b->process_bounds) ||
        !bounds_equal(a->chip_bounds, b->chip_bounds)) {
        return error_set(err,
                         "Mesh build was incomplete: %s has process bounds %s and chip bounds %s, "
                         "but %s has %s and %s.",
                         first, bounds_format(a->process_bounds).text,
                         bounds_format(a->chip_bounds).text, second,
                         bounds_format(b->process_bounds).text, bounds_format(b->chip_bounds).text);
    }
    if (multislice_check_agreement(a, b, err) < 0)
        return -1;
    if (a->multislice.slice != b->multislice.slice)
        return 0;
    for (size_t task = 0; task < a->addresses.count; task++) {
        if (!endpoint_equal(a->peers[task], b->peers[task])) {
            return error_set(
                err, "Mesh build was incomplete: %s has task %zu at %s, but %s has it at %s.",
                first, task, a->addresses.items[task], second, b->addresses.items[task]);
        }
    }
    return 0;
}
