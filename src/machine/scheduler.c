#include "machine/scheduler.h"

#include "base/text.h"

#include <limits.h>
#include <string.h>

enum { MAX_NODE_PATTERN = 1 << 16, MAX_BRACKETS = 8 };

/* `done` is the part of one name that has no brackets left. */
static bool expand(struct arena *arena, const char *done, const char *rest, int depth,
                   struct strings *hosts)
{
    const char *open = strchr(rest, '[');
    if (!open) {
        strings_push(arena, hosts, arena_printf(arena, "%s%s", done, rest));
        return hosts->count <= MAX_HOSTS;
    }
    const char *close = strchr(open, ']');
    if (!close || depth == MAX_BRACKETS)
        return false;
    struct strings ranges =
        strings_split(arena, arena_strndup(arena, open + 1, (size_t)(close - open - 1)), ',');
    for (size_t i = 0; i < ranges.count; i++) {
        struct strings ends = strings_split(arena, ranges.items[i], '-');
        int first;
        int last;
        if (ends.count == 0 || ends.count > 2 ||
            !text_to_int(ends.items[0], 0, INT_MAX - 1, &first) ||
            !text_to_int(ends.items[ends.count - 1], first, INT_MAX - 1, &last))
            return false;
        for (int number = first; number <= last; number++) {
            const char *longer = arena_printf(arena, "%s%.*s%0*d", done, (int)(open - rest), rest,
                                              (int)strlen(ends.items[0]), number);
            if (!expand(arena, longer, close + 1, depth + 1, hosts))
                return false;
        }
    }
    return ranges.count > 0;
}

int scheduler_expand_nodes(struct arena *arena, const char *list, struct strings *hosts,
                           struct error *err)
{
    *hosts = (struct strings){0};
    const char *start = list;
    bool is_in_brackets = false;
    for (const char *c = list;; c++) {
        is_in_brackets = *c == '[' || (is_in_brackets && *c != ']');
        if (*c && (*c != ',' || is_in_brackets))
            continue;
        size_t size = (size_t)(c - start);
        if (size > MAX_NODE_PATTERN ||
            !expand(arena, "", arena_strndup(arena, start, size), 0, hosts))
            return error_usage(err, "'%.80s' is not a list of up to %d nodes", list, MAX_HOSTS);
        if (!*c)
            break;
        start = c + 1;
    }
    for (size_t i = 0; i < hosts->count; i++) {
        if (slice_check_host_name(hosts->items[i], err) < 0)
            return -1;
    }
    return 0;
}

static int read_number(struct env env, const char *name, int *number, struct error *err)
{
    const char *value = env_get(env, name);
    if (value && !text_to_int(value, 0, INT_MAX, number))
        return error_usage(err, "%s is '%s', which is not a number", name, value);
    return 0;
}

/* A batch script, or a shell from salloc, is one task and not a step on every node. */
static int detect_slurm(struct arena *arena, struct env env, struct scheduler *scheduler,
                        struct error *err)
{
    const char *nodes = env_get(env, "SLURM_STEP_NODELIST");
    int tasks = 0;
    if (read_number(env, "SLURM_NTASKS", &tasks, err) < 0 ||
        read_number(env, "SLURM_STEP_NUM_TASKS", &tasks, err) < 0)
        return -1;
    if (!nodes || tasks <= 1)
        return 0;
    if (scheduler_expand_nodes(arena, nodes, &scheduler->hosts, err) < 0)
        return error_context(err, "SLURM_STEP_NODELIST");
    if ((size_t)tasks != scheduler->hosts.count) {
        error_usage(err,
                    "srun has started %d tasks on %zu node%s, and slicerun starts each host's "
                    "processes itself",
                    tasks, scheduler->hosts.count, text_plural((long)scheduler->hosts.count));
        return error_hint(err, "give srun --ntasks-per-node=1");
    }
    scheduler->name = "Slurm";
    return read_number(env, "SLURM_PROCID", &scheduler->rank, err) < 0
               ? -1
               : read_number(env, "SLURM_NODEID", &scheduler->rank, err);
}

int scheduler_detect(struct arena *arena, struct env env, struct scheduler *scheduler,
                     struct error *err)
{
    *scheduler = (struct scheduler){.rank = NO_WORKER};
    int exec_hosts = 0;
    if (read_number(env, HOST_COUNT_VARIABLE, &exec_hosts, err) < 0)
        return -1;
    if (exec_hosts > 1) {
        scheduler->name = "slicerun exec";
        return read_number(env, HOST_INDEX_VARIABLE, &scheduler->rank, err);
    }
    if (env_get(env, "JOB_COMPLETION_INDEX")) {
        scheduler->name = "Kubernetes";
        return read_number(env, "JOB_COMPLETION_INDEX", &scheduler->rank, err);
    }
    return detect_slurm(arena, env, scheduler, err);
}
