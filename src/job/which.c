#include "job/which.h"

#include "hosts/layout_cache.h"

#include <strings.h>

bool which_names_any(const char *list)
{
    return list && strcasecmp(list, "all") != 0;
}

static int read_numbers(struct arena *arena, const char *flag, const char *text,
                        struct numbers *numbers, struct error *err)
{
    if (!which_names_any(text) || numbers_parse(arena, text, MAX_HOSTS, numbers))
        return 0;
    return error_usage(err, "%s takes numbers below %d, such as 0,1 or 4-7, not '%s'", flag,
                       MAX_HOSTS, text);
}

static int count_or_zero(int flag)
{
    return flag > 0 ? flag : 0;
}

int which_read(const struct invocation *call, const struct slice *slice,
               struct selection *selection, struct error *err)
{
    const struct options *options = &call->options;
    *selection =
        (struct selection){.devices = count_or_zero(options->num_processes),
                           .processes_per_host = count_or_zero(options->processes_per_host),
                           .hosts = count_or_zero(options->num_machines)};
    if (slice->part.chips)
        selection->visible_chips = slice_chips(call->arena, slice);
    if (read_numbers(call->arena, "--workers", options->workers, &selection->workers, err) < 0)
        return -1;
    return read_numbers(call->arena, "--chips", options->chips, &selection->chips, err);
}

bool which_recall_layout(struct arena *arena, const char *path, const struct shape *shape,
                         struct layout *layout)
{
    if (layout_cache_read(arena, path, shape, layout))
        return true;
    say("this slice has not been probed, so its hosts are taken to lie in worker order; "
        "`slicerun topology --probe` finds out");
    *layout = layout_in_worker_order(arena, shape);
    return false;
}
