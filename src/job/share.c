#include "job/share.h"

#include "base/text.h"
#include "machine/scheduler.h"

static int given(int flag, int from_config)
{
    return flag != OPTION_UNSET ? flag : from_config;
}

static const char *count_flag(const struct options *options)
{
    if (options->torchrun.standalone)
        return "--standalone";
    return options->torchrun.nnodes ? "--nnodes" : "--num_machines";
}

static const char *rank_flag(const struct options *options)
{
    return options->torchrun.is_used ? "--node-rank" : "--machine_rank";
}

static int unknown_rank(const struct options *options, int count, struct error *err)
{
    error_usage(err, "cannot tell which of the %d hosts this is; add %s", count,
                rank_flag(options));
    if (text_equal(options->torchrun.backend, "c10d"))
        error_hint(err, "handing out ranks with --rdzv-backend c10d is not supported. Give the "
                        "endpoint's host rank 0, or start all hosts from one with --hosts");
    return -1;
}

/* Accelerate's and torchrun's way off a TPU: a count, a rank and the first machine's address. */
static int name_numbered_machines(const struct invocation *call, const struct config *config,
                                  struct slice *slice, struct error *err)
{
    const struct options *options = &call->options;
    int count = given(options->num_machines,
                      config->distributed_type == DISTRIBUTED_XLA ? 1 : config->num_machines);
    const char *first =
        options->main_process_ip ? options->main_process_ip : config->main_process_ip;
    if (count <= 1 || slice->shape.generation || call->command->bit & (FOR_EXEC | FOR_DOCTOR))
        return 0;
    if (!first && options->torchrun.is_used)
        first = "127.0.0.1";
    if (!first) {
        error_usage(err, "the job has %d machines, and nothing says where the first is", count);
        return error_hint(err, "add --main_process_ip, or name them all with --hosts");
    }
    if (count > MAX_HOSTS)
        return error_usage(err, "%d machines are over the limit of %d", count, MAX_HOSTS);
    strings_push(call->arena, &slice->hosts, first);
    for (int i = 1; i < count; i++)
        strings_push(call->arena, &slice->hosts, arena_printf(call->arena, "machine-%d", i));
    /* c10d would hand out the ranks, so its command is the same on every machine. */
    if (!(options->torchrun.is_used && text_equal(options->torchrun.backend, "c10d")))
        slice->worker_id = config->machine_rank > 0 ? config->machine_rank : 0;
    slice->source.hosts = "num_machines";
    return 0;
}

static int complete_hosts(const struct invocation *call, const struct config *config,
                          const struct scheduler *scheduler, struct slice *slice, struct error *err)
{
    const struct shape *shape = &slice->shape;
    if (slice->hosts.count > 0)
        return 0;
    if (scheduler->hosts.count > 0 &&
        (!shape->generation || (size_t)shape_hosts(shape) == scheduler->hosts.count)) {
        slice->hosts = scheduler->hosts;
        return 0;
    }
    if (shape->generation) {
        error_usage(err, "this is a %s of %d hosts, and nothing says which they are",
                    shape_type(shape).text, shape_hosts(shape));
        return error_hint(err, "name them with --hosts, in worker order");
    }
    if (name_numbered_machines(call, config, slice, err) < 0)
        return -1;
    if (slice->hosts.count == 0)
        strings_push(call->arena, &slice->hosts, "localhost");
    return 0;
}

static bool came_over_ssh_unattended(struct env env)
{
    return env_get(env, "SSH_CONNECTION") && !env_get(env, "SSH_TTY");
}

/* Sets the reason, unless this launcher is the only one. */
static void find_other_launchers(const struct invocation *call, const struct config *config,
                                 const struct scheduler *scheduler, const struct place *place,
                                 struct share *share)
{
    const struct slice *slice = place->slices;
    bool is_here = place->kind == PLACE_HERE;
    if (call->options.machine_rank != OPTION_UNSET) {
        share->reason = rank_flag(&call->options);
    } else if (scheduler->name && (is_here || place->kind == PLACE_LISTED)) {
        share->reason = scheduler->name;
    } else if (is_here && !text_after(slice->source.hosts ? slice->source.hosts : "", "metadata")) {
        share->reason = slice->source.hosts; /* GKE's variable, or a config for each machine */
    } else if (is_here && !(call->command->bit & (FOR_EXEC | FOR_DOCTOR))) {
        share->may_have_siblings = came_over_ssh_unattended(call->env);
        if (config->machine_rank > 0)
            share->reason = "the config's machine_rank";
        else if (share->may_have_siblings && slice->worker_id != 0)
            share->reason = "a command sent over ssh to a worker other than 0";
    }
}

int share_decide(const struct invocation *call, const struct config *config, struct place *place,
                 struct share *share, struct error *err)
{
    const struct options *options = &call->options;
    struct slice *slice = place->slices;
    struct scheduler scheduler = {.rank = NO_WORKER};
    *share = (struct share){.only_host = NO_WORKER};
    if ((place->kind != PLACE_VIRTUAL &&
         scheduler_detect(call->arena, call->env, &scheduler, err) < 0) ||
        complete_hosts(call, config, &scheduler, slice, err) < 0)
        return -1;

    int count = (int)place_hosts(call->arena, place).count;
    if (options->num_machines != OPTION_UNSET && options->num_machines != count) {
        error_usage(err, "%s asks for %d host%s, but the job has %d", count_flag(options),
                    options->num_machines, text_plural(options->num_machines), count);
        return error_hint(err, "leave the flag out, or choose the hosts with --hosts or --workers");
    }
    if (count == 1 && options->machine_rank <= 0)
        return 0;
    find_other_launchers(call, config, &scheduler, place, share);
    if (!share->reason)
        return 0;
    if (place->kind == PLACE_VIRTUAL)
        return error_usage(err, "--virtual starts every host, so it excludes %s",
                           rank_flag(options));

    /* A TPU knows its own place; a scheduler may count the hosts in another order. */
    int known = slice->shape.generation ? slice->worker_id : NO_WORKER;
    int told = given(options->machine_rank, scheduler.rank);
    if (known != NO_WORKER && options->machine_rank != OPTION_UNSET && told != known) {
        error_usage(err, "%s is %d, but this is worker %d (from %s)", rank_flag(options), told,
                    known, slice->source.worker_id);
        return error_hint(err, "give each worker its own number");
    }
    share->only_host = known != NO_WORKER ? known : told != NO_WORKER ? told : slice->worker_id;
    if (share->only_host == NO_WORKER)
        return unknown_rank(options, count, err);
    if (share->only_host >= count) {
        return error_usage(err, "%s makes this host number %d, but the job has %d host%s",
                           share->reason, share->only_host, count, text_plural(count));
    }
    share->first_in_scheduler = scheduler.hosts.count ? scheduler.hosts.items[0] : NULL;
    return 0;
}
