#include "cli/command.h"
#include "cli/describe/describe.h"
#include "cli/topology_output.h"
#include "hosts/layout_cache.h"
#include "hosts/source.h"
#include "machine/machine.h"
#include "topology/part.h"
#include "topology/tpu_env.h"

/* The probe leaves what it found in the cache. */
static int probe(const struct description *description, struct target *target, struct error *err)
{
    struct job_spec *whole = arena_array(description->arena, 1, sizeof *whole);
    *whole = *description->spec;
    whole->workers = whole->chips = NULL;
    whole->num_processes = UNSET;
    whole->device = whole->accelerator_type ? DEVICE_TPU : DEVICE_ANY;
    SCOPED_TARGET probed = {0};
    target_init(&probed, description->arena, whole, target->env, target->install);
    probed.arena = description->arena; /* what it finds must outlast it */
    if (target_prepare(&probed, err) < 0)
        return -1;
    if (!target->slices->shape.generation)
        *target->slices = *probed.slices;
    target->layout_path = probed.layout_path;
    return 0;
}

static int find_whole(const struct description *description, struct target *target,
                      struct error *err)
{
    const struct job_spec *spec = description->spec;
    if (spec->accelerator_type && !target->source->must_be_asked) {
        if (spec->probe)
            return error_usage(err, "--probe needs a slice, and %s is only a type",
                               spec->accelerator_type);
        return shape_parse(spec->accelerator_type, &target->slices->shape, err);
    }
    if (target_find(target, err) < 0)
        return -1;
    if (target->slice_count > 1)
        return error_usage(err, "topology describes one slice at a time");
    if (spec->probe)
        return probe(description, target, err);
    if (!target->slices->shape.generation && target->source->must_be_asked)
        return error_usage(err, "name the hosts' type too, with --accelerator-type");
    return 0;
}

static int select_part(const struct invocation *call, const char *layout_path,
                       struct slice_report *described, struct error *err)
{
    struct arena *arena = call->arena;
    struct slice *slice = &described->slice;
    struct selection selection;
    struct extent extent;
    if (selection_read(arena, &call->options.job, slice, &selection, err) < 0 ||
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
        described->is_probed = selection_recall_layout(arena, layout_path, &slice->shape, &layout);
    if (part_cut(arena, slice, selection.workers, extent, &layout, slice, err) < 0)
        return -1;
    described->workers = slice->part.workers;
    described->worker_at = slice->part.workers.at;
    if (part_caveat(slice))
        say("%s", part_caveat(slice));
    return 0;
}

static int append_exports(struct arena *arena, struct slice_report *described, struct buf *out,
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

static int topology(const struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    struct slice_report described = {0};
    if (options->job.json && options->exports)
        return error_usage(err, "--json and --export exclude each other");
    if (options->operands.count + !!options->job.virtual_type + !!options->job.accelerator_type > 1)
        return error_usage(err, "topology takes one type");
    struct description description;
    SCOPED_TARGET target = {0};
    describe_hosts(call, &description);
    if (options->operands.count)
        description.spec->accelerator_type = options->operands.items[0];
    describe_target(&description, &target);
    if (find_whole(&description, &target, err) < 0)
        return -1;
    described.slice = *target.slices;
    if (!described.slice.shape.generation)
        return report_no_tpu(options->job.json, err);
    described.is_virtual =
        options->job.virtual_type || (described.slice.local_chips && *machine_root(call->env));
    if (options->job.json && described.slice.local_chips && !options->job.virtual_type)
        described.holders = holders_find(call->arena, machine_root(call->env));
    SCOPED_BUF text = {0};
    if (select_part(call, target.layout_path, &described, err) < 0 ||
        (options->exports && append_exports(call->arena, &described, &text, err) < 0))
        return -1;
    if (options->job.json)
        topology_append_json(&text, &described);
    else if (!options->exports)
        topology_append_text(&text, &described);
    return (options->exports ? print_exactly : print)(&text, err);
}

const struct command TOPOLOGY_COMMAND = {
    .name = "topology",
    .bit = FOR_TOPOLOGY,
    .operands = "[TYPE]",
    .summary = "Describe and draw this machine's slice, or any type.",
    .run = topology,
};
