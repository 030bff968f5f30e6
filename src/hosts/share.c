#include "base/text.h"
#include "hosts/source.h"
#include "machine/scheduler.h"

#include <unistd.h>

static int unknown_rank(const struct job_spec *spec, int count, struct error *err)
{
    error_usage(err, "cannot tell which of the %d hosts this is; add %s", count, spec->rank_flag);
    if (spec->expects_ranks_from_c10d)
        error_hint(err, "handing out ranks with --rdzv-backend c10d is not supported. Give the "
                        "endpoint's host rank 0, or start all hosts from one with --hosts");
    return -1;
}

/* Accelerate's and torchrun's way off a TPU: a count, a rank and the first machine's address. */
static int name_numbered_machines(struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct slice *slice = target->slices;
    int count = spec->numbered_machines;
    if (count <= 1)
        return 0;
    if (!spec->first_machine) {
        error_usage(err, "the job has %d machines, and nothing says where the first is", count);
        return error_hint(err, "add --main_process_ip, or name them all with --hosts");
    }
    if (count > MAX_HOSTS)
        return error_usage(err, "%d machines are over the limit of %d", count, MAX_HOSTS);
    strings_push(target->arena, &slice->hosts, spec->first_machine);
    for (int i = 1; i < count; i++)
        strings_push(target->arena, &slice->hosts, arena_printf(target->arena, "machine-%d", i));
    /* c10d would hand out the ranks, so its command is the same on every machine. */
    if (!(spec->is_torchruns && spec->expects_ranks_from_c10d))
        slice->worker_id = spec->config_machine_rank > 0 ? spec->config_machine_rank : 0;
    slice->source.hosts = "num_machines";
    return 0;
}

static int complete_hosts(struct target *target, const struct scheduler *scheduler,
                          struct error *err)
{
    struct slice *slice = target->slices;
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
    if (name_numbered_machines(target, err) < 0)
        return -1;
    if (slice->hosts.count == 0)
        strings_push(target->arena, &slice->hosts, "localhost");
    return 0;
}

/* Editors, notebooks and some remote terminals are themselves started by `ssh HOST COMMAND`. */
bool share_is_unattended_ssh(struct env env)
{
    bool has_user = env_get(env, "SSH_TTY") || env_get(env, "VSCODE_IPC_HOOK_CLI") ||
                    env_get(env, "JPY_PARENT_PID") || isatty(STDIN_FILENO) ||
                    isatty(STDOUT_FILENO) || isatty(STDERR_FILENO);
    return env_get(env, "SSH_CONNECTION") && !has_user;
}

/* Sets the reason, unless this launcher is the only one. */
static void find_other_launchers(struct target *target, const struct scheduler *scheduler)
{
    const struct job_spec *spec = target->spec;
    const struct slice *slice = target->slices;
    struct share *share = &target->share;
    bool is_here = target->source->is_here;
    if (spec->machine_rank != UNSET) {
        share->reason = spec->rank_flag;
    } else if (scheduler->name && (is_here || target->source->must_be_asked)) {
        share->reason = scheduler->name;
    } else if (is_here && !slice->has_hosts_from_metadata) {
        share->reason = slice->source.hosts; /* GKE's variable, or a config for each machine */
    } else if (is_here && !spec->starts_every_host) {
        share->may_have_siblings = target->is_unattended_ssh;
        if (spec->config_machine_rank > 0)
            share->reason = "the config's machine_rank";
        else if (share->may_have_siblings && slice->worker_id != 0)
            share->reason = "a command sent over ssh to a worker other than 0";
    }
}

/* A TPU knows its own place; a scheduler may count the hosts in another order. */
static int find_own_host(struct target *target, const struct scheduler *scheduler,
                         struct error *err)
{
    const struct job_spec *spec = target->spec;
    const struct slice *slice = target->slices;
    struct share *share = &target->share;
    int count = (int)target->hosts.count;
    int known = slice->shape.generation ? slice->worker_id : NO_WORKER;
    int told = spec->machine_rank != UNSET ? spec->machine_rank : scheduler->rank;
    if (known != NO_WORKER && spec->machine_rank != UNSET && told != known) {
        error_usage(err, "%s is %d, but this is worker %d (from %s)", spec->rank_flag, told, known,
                    slice->source.worker_id);
        return error_hint(err, "give each worker its own number");
    }
    share->only_host = known != NO_WORKER ? known : told != NO_WORKER ? told : slice->worker_id;
    if (share->only_host == NO_WORKER)
        return unknown_rank(spec, count, err);
    if (share->only_host >= count) {
        return error_usage(err, "%s makes this host number %d, but the job has %d host%s",
                           share->reason, share->only_host, count, text_plural(count));
    }
    share->first_in_scheduler = scheduler->hosts.count ? scheduler->hosts.items[0] : NULL;
    return 0;
}

int target_share(struct target *target, int wanted_count, struct error *err)
{
    const struct job_spec *spec = target->spec;
    struct scheduler scheduler = {.rank = NO_WORKER};
    if ((!target->source->is_virtual &&
         scheduler_detect(target->arena, target->env, &scheduler, err) < 0) ||
        complete_hosts(target, &scheduler, err) < 0)
        return -1;
    for (size_t i = 0; i < target->slice_count; i++)
        strings_extend(target->arena, &target->hosts, target->slices[i].hosts);
    target->workers = numbers_below(target->arena, target->hosts.count);

    int count = (int)target->hosts.count;
    if (wanted_count != UNSET && wanted_count != count) {
        error_usage(err, "%s asks for %d host%s, but the job has %d", spec->count_flag,
                    wanted_count, text_plural(wanted_count), count);
        return error_hint(err, "leave the flag out, or choose the hosts with --hosts or --workers");
    }
    if (target->source->has_phantoms)
        target->share.only_host = 0;
    if (target->source->has_phantoms || (count == 1 && spec->machine_rank <= 0))
        return 0;
    find_other_launchers(target, &scheduler);
    if (!target->share.reason)
        return 0;
    if (target->source->is_virtual)
        return error_usage(err, "--virtual starts every host, so it excludes %s", spec->rank_flag);
    return find_own_host(target, &scheduler, err);
}
