#include "cli/describe/describe.h"

#include "base/text.h"
#include "plan/plan.h"

#include <string.h>

enum { C10D_PORT = 29400, MAX_PORT = 65535 };

static bool uses_accelerates_flags(const struct options *options)
{
    return options->job.num_processes != UNSET || options->job.num_machines != UNSET ||
           options->job.machine_rank != UNSET || options->job.main_process_ip ||
           options->job.main_process_port != UNSET || options->multi_gpu || options->use_fsdp ||
           options->config_file;
}

/* Kubeflow describes a job this way. The typed flags come last, and so win. */
static int add_pet_defaults(struct description *d, struct error *err)
{
    const struct invocation *call = d->call;
    struct arena *arena = call->arena;
    struct strings arguments = {0};
    struct strings variables = {0};
    for (const char *const *flag = TORCHRUN_FLAGS; *flag; flag++) {
        const char *variable = option_variable(arena, "PET_", *flag);
        const char *value = env_get(call->env, variable);
        if (value) {
            strings_push(arena, &arguments, arena_printf(arena, "--%s=%s", *flag, value));
            strings_push(arena, &variables, variable);
        }
    }
    if (variables.count == 0)
        return 0;
    const char *names = strings_join(arena, variables, ", ");
    if (uses_accelerates_flags(&call->options)) {
        say("not using %s, since the command has Accelerate's flags", names);
        return 0;
    }
    strings_extend(arena, &arguments,
                   (struct strings){call->words.items + 1, call->words.count - 1});
    if (options_parse(arena, call->command->bit, true, arguments, &d->options, err) < 0)
        return error_context(err, "with %s set", names);
    if (!call->options.job.quiet)
        say("taking defaults from %s", names);
    return 0;
}

static int read_processes(struct options *options, struct error *err)
{
    const char *text = options->job.nproc_per_node;
    if (!text)
        return 0;
    if (options->job.num_processes != UNSET)
        return error_usage(err, "--nproc-per-node and --num_processes exclude each other");
    if (strings_contain(STRINGS("auto", "gpu", "cpu"), text) ||
        text_to_int(text, 1, MAX_CPU_PROCESSES, &options->job.processes_per_host))
        return 0;
    return error_usage(err,
                       "--nproc-per-node takes auto, gpu, cpu or a number from 1 to %d, not '%s'",
                       MAX_CPU_PROCESSES, text);
}

/* "N" or "MIN:MAX". */
static int read_nodes(struct arena *arena, const char *text, int *count, struct error *err)
{
    struct strings range = strings_split(arena, text, ':');
    int most;
    if (range.count == 0 || range.count > 2 || !text_to_int(range.items[0], 1, MAX_HOSTS, count) ||
        !text_to_int(range.items[range.count - 1], *count, MAX_HOSTS, &most))
        return error_usage(err, "--nnodes takes a number from 1 to %d, not '%s'", MAX_HOSTS, text);
    if (most == *count)
        return 0;
    error_usage(err, "--nnodes %s is not supported: an elastic job's hosts change as it runs",
                text);
    return error_hint(err, "give one number; --max_restarts restarts a job on the same hosts");
}

/* "HOST", "HOST:PORT" or "[IPV6]:PORT". */
static int read_endpoint(struct arena *arena, struct torchrun_options *flags, struct error *err)
{
    const char *text = flags->endpoint;
    bool has_brackets = *text == '[' && strchr(text, ']');
    const char *host = text + has_brackets;
    size_t size = strcspn(host, has_brackets ? "]" : ":");
    const char *rest = host + size + has_brackets;
    flags->master_addr = arena_strndup(arena, host, size);
    flags->master_port = text_equal(flags->backend, "c10d") ? C10D_PORT : DEFAULT_MASTER_PORT;
    if (size > 0 &&
        (!*rest || (*rest == ':' && text_to_int(rest + 1, 0, MAX_PORT, &flags->master_port))))
        return 0;
    return error_usage(err, "--rdzv-endpoint takes HOST or HOST:PORT, not '%s'", text);
}

static int read_rendezvous(struct arena *arena, struct torchrun_options *flags, int *nodes,
                           struct error *err)
{
    if (flags->backend && !strings_contain(STRINGS("static", "c10d"), flags->backend)) {
        error_usage(err, "--rdzv-backend %s is not supported: slicerun has no elastic rendezvous",
                    flags->backend);
        return error_hint(err, "name the hosts with --hosts, or give each --node-rank and "
                               "--master-addr");
    }
    if (flags->nnodes && read_nodes(arena, flags->nnodes, nodes, err) < 0)
        return -1;
    if (!flags->standalone)
        return flags->endpoint ? read_endpoint(arena, flags, err) : 0;
    if (*nodes > 1)
        return error_usage(err, "--standalone and --nnodes %s exclude each other", flags->nnodes);
    if (flags->endpoint || flags->master_addr || flags->master_port != UNSET)
        say("--standalone chooses its own address and port, as in torchrun");
    *nodes = 1;
    flags->master_addr = NULL;
    flags->master_port = UNSET;
    return 0;
}

static int merge(int value, int *own, const char *names, struct error *err)
{
    if (value == UNSET)
        return 0;
    if (*own != UNSET && *own != value)
        return error_usage(err, "%s disagree: %d and %d", names, value, *own);
    *own = value;
    return 0;
}

static int merge_machines(struct options *options, int nodes, struct error *err)
{
    const struct torchrun_options *flags = &options->torchrun;
    if (!options->job.main_process_ip)
        options->job.main_process_ip = flags->master_addr;
    if (flags->master_addr && !text_equal(flags->master_addr, options->job.main_process_ip))
        return error_usage(err, "--master-addr and --main_process_ip disagree: %s and %s",
                           flags->master_addr, options->job.main_process_ip);
    if (merge(nodes, &options->job.num_machines, "--nnodes and --num_machines", err) < 0 ||
        merge(flags->node_rank, &options->job.machine_rank, "--node-rank and --machine_rank", err) <
            0)
        return -1;
    return merge(flags->master_port, &options->job.main_process_port,
                 "--master-port and --main_process_port", err);
}

/* A stream that is redirected, and not also teed, is meant to stay off the terminal. */
static int check_redirects(const struct options *options, struct error *err)
{
    const char *redirects = env_get(options->foreign, "redirects");
    const char *tee = env_get(options->foreign, "tee");
    if (!redirects || text_equal(redirects, "0") || text_equal(tee, "3") ||
        text_equal(tee, redirects))
        return 0;
    error_usage(err, "--redirects %s is not supported: slicerun shows every process's output",
                redirects);
    return error_hint(err, "leave it out, since the output is logged too; --detach only logs it");
}

static void mention_moot_flags(const struct options *options)
{
    const struct option *option;
    for (size_t i = 0; (option = option_at(i)); i++) {
        if (option->type == OPTION_MOOT && env_get(options->foreign, option->name))
            say("--%s changes nothing: %s", option->name, option->help);
    }
}

int describe_torchrun(struct description *d, struct error *err)
{
    struct options *options = &d->options;
    struct torchrun_options *flags = &options->torchrun;
    struct job_spec *spec = d->spec;
    if (add_pet_defaults(d, err) < 0)
        return -1;
    if (!options->python)
        options->python = env_get(d->call->env, "PYTHON_EXEC");
    spec->is_torchruns = spec->nproc_per_node || flags->nnodes || flags->standalone ||
                         flags->node_rank != UNSET || flags->master_addr ||
                         flags->master_port != UNSET || flags->endpoint || spec->run_id;
    spec->expects_ranks_from_c10d = text_equal(flags->backend, "c10d");
    int nodes = UNSET;
    if (read_processes(options, err) < 0 || check_redirects(options, err) < 0 ||
        read_rendezvous(d->arena, flags, &nodes, err) < 0 ||
        merge_machines(options, nodes, err) < 0)
        return -1;
    mention_moot_flags(options);
    if (flags->shown_ranks &&
        !numbers_parse(d->arena, flags->shown_ranks, MAX_CPU_PROCESSES, &spec->shown_ranks))
        return error_usage(err, "--local-ranks-filter takes numbers such as 0,1, not '%s'",
                           flags->shown_ranks);
    return 0;
}
