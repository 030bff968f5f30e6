#include "virtual/pod/multislice.h"

#include "base/text.h"
#include "topology/variables.h"
#include "wire/tpu_protocol.h"

#include <string.h>

#define SLICES "MEGASCALE_NUM_SLICES"
#define SLICE_ID "MEGASCALE_SLICE_ID"
#define COORDINATOR "MEGASCALE_COORDINATOR_ADDRESS"
#define PORT "MEGASCALE_PORT"

struct env multislice_metadata(struct arena *arena, const struct shape *shape, struct strings hosts,
                               int worker)
{
    struct env keys = {0};
    int slices = (int)hosts.count / shape_hosts(shape);
    if (slices > 1) {
        env_set(arena, &keys, COORDINATOR, hosts.items[0]);
        env_set_int(arena, &keys, SLICES, slices);
        env_set_int(arena, &keys, SLICE_ID, worker / shape_hosts(shape));
    }
    return keys;
}

static int read_coordinator(struct arena *arena, struct strings hosts, struct env variables,
                            struct claim *claim, struct error *err)
{
    struct multislice *job = &claim->multislice;
    const char *address = job->coordinator_address = env_get(variables, COORDINATOR);
    if (!address)
        return error_set(err, SLICES " is %d, but " COORDINATOR " is not set.", job->slices);
    const char *colon = strrchr(address, ':');
    if (colon && !text_to_int(colon + 1, 1, MAX_PORT, &job->coordinator.port))
        return error_set(err, "Invalid " COORDINATOR " '%s'. Expected HOST or HOST:PORT.", address);
    const char *host = colon ? arena_strndup(arena, address, (size_t)(colon - address)) : address;
    job->coordinator.worker = claim_find_host(hosts, host, claim->self.worker);
    if (job->coordinator.worker < 0)
        return error_set(err, "Invalid " COORDINATOR " '%s'. No host has that address.", address);
    return 0;
}

/* The coordinator is the first process of slice 0. */
static int check_coordinator(const struct claim *claim, struct error *err)
{
    const struct multislice *job = &claim->multislice;
    bool is_in_this_slice = claim->peers[0].worker == job->coordinator.worker;
    if (job->slice == 0 && !is_in_this_slice) {
        return error_set(err,
                         SLICE_ID " is 0, but " COORDINATOR " '%s' is not the first host of "
                                  "this slice.",
                         job->coordinator_address);
    }
    if (job->slice > 0 && is_in_this_slice) {
        return error_set(err,
                         SLICE_ID " is %d, but " COORDINATOR " '%s' is the first host of this "
                                  "slice, and not of slice 0.",
                         job->slice, job->coordinator_address);
    }
    if (job->slice == 0 && claim->task == 0 && job->coordinator.port &&
        job->coordinator.port != job->port) {
        return error_set(err, COORDINATOR " is '%s', but the coordinator's " PORT " is %d.",
                         job->coordinator_address, job->port);
    }
    return 0;
}

int multislice_resolve(struct arena *arena, const struct shape *shape, struct strings hosts,
                       struct env variables, struct claim *claim, struct error *err)
{
    struct multislice *job = &claim->multislice;
    *job = (struct multislice){.slices = 1, .slice = -1, .port = MEGASCALE_FIRST_PORT};
    struct env known = {0};
    if (!env_get(variables, "TPU_SKIP_MDS_QUERY"))
        known = multislice_metadata(arena, shape, hosts, claim->self.worker);
    env_apply(arena, &known, variables);

    if (claim_read_int(known, SLICES, 1, (int)hosts.count / shape_hosts(shape), &job->slices, err) <
        0)
        return error_hint(err, "--slices says how many the virtual TPU has");
    if (job->slices == 1) { /* any slice may run alone, whatever the metadata calls it */
        job->slice = 0;
        return claim_read_int(variables, SLICE_ID, 0, 0, &job->slice, err);
    }
    if (claim_read_int(known, SLICE_ID, 0, job->slices - 1, &job->slice, err) < 0 ||
        claim_read_int(known, PORT, 1, MAX_PORT, &job->port, err) < 0)
        return -1;
    if (job->slice < 0)
        return error_set(err, SLICES " is %d, but " SLICE_ID " is not set.", job->slices);
    if (read_coordinator(arena, hosts, known, claim, err) < 0)
        return -1;
    return check_coordinator(claim, err);
}

bool multislice_is_same_job(const struct claim *a, const struct claim *b)
{
    struct endpoint first = a->multislice.coordinator;
    struct endpoint second = b->multislice.coordinator;
    return a->multislice.slices > 1 && b->multislice.slices > 1 && first.worker == second.worker &&
           (first.port == second.port || !first.port || !second.port);
}

static int differ(const char *name, const struct claim *a, int first, const struct claim *b,
                  int second, struct error *err)
{
    return error_set(err, "%s is %d on worker %d, but %d on worker %d.", name, first,
                     a->self.worker, second, b->self.worker);
}

int multislice_check_agreement(const struct claim *a, const struct claim *b, struct error *err)
{
    const struct multislice *first = &a->multislice;
    const struct multislice *second = &b->multislice;
    if (first->slices != second->slices)
        return differ(SLICES, a, first->slices, b, second->slices, err);
    if (first->slices == 1)
        return 0;
    if (!multislice_is_same_job(a, b)) {
        return error_set(err, COORDINATOR " is '%s' on worker %d, but '%s' on worker %d.",
                         first->coordinator_address, a->self.worker, second->coordinator_address,
                         b->self.worker);
    }
    bool are_peers = claim_lists(a, b) || claim_lists(b, a);
    if (are_peers && first->slice != second->slice)
        return differ(SLICE_ID, a, first->slice, b, second->slice, err);
    if (!are_peers && first->slice == second->slice) {
        return error_set(err,
                         SLICE_ID " is %d on workers %d and %d, which are of different slices.",
                         first->slice, a->self.worker, b->self.worker);
    }
    return 0;
}
