#include "cli/command.h"
#include "cli/topology_output.h"
#include "hosts/layout_cache.h"
#include "job/run.h"
#include "job/which.h"
#include "machine/machine.h"
#include "plan/tpu_env.h"
#include "topology/part.h"

/* The probe leaves what it found in the cache. */
static int probe(struct invocation *call, const char **layout_path, struct slice *slice,
                 struct error *err)
{
    struct invocation of_whole = *call;
    of_whole.options.workers = of_whole.options.chips = NULL;
    of_whole.options.num_processes = OPTION_UNSET;
    of_whole.options.json = false;
    SCOPED_RUN run = {.call = &of_whole, .config = config_defaults()};
    int result = run_open(&run, err);
    call->failure_status = of_whole.failure_status;
    if (result == 0 && !slice->shape.generation)
        *slice = *run.target.place.slices;
    *layout_path = run.target.layout_path;
    return result;
}

static int find_whole(struct invocation *call, struct slice *slice, const char **layout_path,
                      struct error *err)
{
    struct options *options = &call->options;
    if (options->operands.count + !!options->virtual_type + !!options->accelerator_type > 1)
        return error_usage(err, "topology takes one type");
    if (options->operands.count)
        options->accelerator_type = options->operands.items[0];
    if (options->accelerator_type && !options->hosts.count && !options->hostfile) {
        *slice = (struct slice){.worker_id = NO_WORKER};
        if (options->probe)
            return error_usage(err, "--probe needs a slice, and %s is only a type",
                               options->accelerator_type);
        return shape_parse(options->accelerator_type, &slice->shape, err);
    }
    struct place place;
    if (place_find(call, false, &place, err) < 0)
        return -1;
    if (place.slice_count > 1)
        return error_usage(err, "topology describes one slice at a time");
    *slice = place.slices[0];
    if (options->probe)
        return probe(call, layout_path, slice, err);
    if (!slice->shape.generation && place.kind == PLACE_LISTED)
        return error_usage(err, "name the hosts' type too, with --accelerator-type");
    if (slice->shape.generation)
        *layout_path = layout_cache_path(call->arena, call->env, slice);
    return 0;
}

static int select_part(const struct invocation *call, const char *layout_path,
                       struct description *described, struct error *err)
{
    struct arena *arena = call->arena;
    struct slice *slice = &described->slice;
    struct selection selection;
    struct extent extent;
    if (which_read(call, slice, &selection, err) < 0 ||
        selection_measure(arena, &slice->shape, &selection, &extent, err) < 0)
        return -1;
    struct layout layout = layout_in_worker_order(arena, &slice->shape);
    described->workers = numbers_below(arena, (size_t)shape_hosts(&slice->shape));
    if (extent_is_whole(extent, &slice->shape)) {
        described->is_probed = layout_cache_read(arena, layout_path, &slice->shape, &layout);
        described->worker_at = layout.worker_at;
        return 0;
    }
    if (extent_needs_layout(extent, &slice->shape))
        described->is_probed = which_recall_layout(arena, layout_path, &slice->shape, &layout);
    if (part_cut(arena, slice, selection.workers, extent, &layout, slice, err) < 0)
        return -1;
    described->workers = slice->part.workers;
    described->worker_at = slice->part.workers.at;
    if (part_caveat(slice))
        say("%s", part_caveat(slice));
    return 0;
}

static int append_exports(struct arena *arena, struct description *described, struct buf *out,
                          struct error *err)
{
    struct slice *slice = &described->slice;
    bool is_one_host = shape_hosts(&slice->shape) == 1;
    if (is_one_host && slice->hosts.count == 0)
        strings_push(arena, &slice->hosts, "localhost");
    if (!is_one_host && (slice->worker_id == NO_WORKER || slice->hosts.count == 0)) {
        error_usage(err, "each host has variables of its own, and this machine is none of them");
        return error_hint(err, "run this on each host, or select one with --workers");
    }
    if (slice->part.workers.count > 1 && !described->is_probed) {
        error_usage(err, "the variables of a block depend on where its hosts lie");
        return error_hint(err, "add --probe");
    }
    if (slice->part.chips)
        say("these variables suit one process; xmp.spawn needs `slicerun launch` for part of a "
            "host");
    topology_append_exports(out, tpu_env_export(arena, slice, is_one_host ? 0 : slice->worker_id));
    return 0;
}

/* The null lets a program tell "none" from a discovery that failed. */
static int report_no_tpu(bool is_json, struct error *err)
{
    SCOPED_BUF text = {0};
    buf_puts(&text, "null\n");
    if (is_json && print(&text, err) < 0)
        return -1;
    error_set(err, "found no TPU on this machine's PCI bus, in its environment or its metadata");
    return error_hint(err, "name a type to see its shape: slicerun topology v4-32");
}

static int topology(struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    struct description described = {0};
    const char *layout_path = NULL;
    if (options->json && options->exports)
        return error_usage(err, "--json and --export exclude each other");
    if (find_whole(call, &described.slice, &layout_path, err) < 0)
        return -1;
    if (!described.slice.shape.generation)
        return report_no_tpu(options->json, err);
    described.is_virtual =
        options->virtual_type || (described.slice.local_chips && *machine_root(call->env));
    if (options->json && described.slice.local_chips && !options->virtual_type)
        described.holders = holders_find(call->arena, machine_root(call->env));
    SCOPED_BUF text = {0};
    if (select_part(call, layout_path, &described, err) < 0 ||
        (options->exports && append_exports(call->arena, &described, &text, err) < 0))
        return -1;
    if (options->json)
        topology_append_json(&text, &described);
    else if (!options->exports)
        topology_append_text(&text, &described);
    return print(&text, err);
}

const struct command TOPOLOGY_COMMAND = {
    .name = "topology",
    .bit = FOR_TOPOLOGY,
    .operands = "[TYPE]",
    .summary = "Describe and draw this machine's slice, or any type.",
    .run = topology,
};
