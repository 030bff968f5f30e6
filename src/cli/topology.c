#include "base/escape.h"
#include "base/text.h"
#include "cli/place.h"
#include "discover/holders.h"
#include "discover/machine.h"
#include "topology/drawing.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100, MAX_LISTED_HOSTS = 16 };

static void append_json_text(struct buf *out, const char *key, const char *value)
{
    buf_printf(out, "  \"%s\": ", key);
    escape_json(out, value);
    buf_puts(out, ",\n");
}

static void append_json(struct buf *out, const struct slice *slice, bool is_virtual,
                        struct holders holders)
{
    const struct shape *shape = &slice->shape;
    buf_puts(out, "{\n");
    append_json_text(out, "accelerator_type", shape_type(shape).text);
    append_json_text(out, "generation", shape->generation->name);
    append_json_text(out, "topology", shape_topology(shape).text);
    append_json_text(out, "host_bounds", bounds_format(shape->hosts).text);
    append_json_text(out, "chips_per_host_bounds", bounds_format(shape->chips_per_host).text);
    buf_printf(out, "  \"num_hosts\": %d,\n  \"num_chips\": %d,\n  \"num_devices\": %d,\n",
               shape_hosts(shape), shape_chips(shape), shape_devices(shape));
    buf_printf(out, "  \"hbm_bytes_per_device\": %lld,\n  \"virtual\": %s,\n",
               (long long)generation_usable_hbm(shape->generation), is_virtual ? "true" : "false");
    if (slice->worker_id == NO_WORKER)
        buf_puts(out, "  \"worker_id\": null,\n");
    else
        buf_printf(out, "  \"worker_id\": %d,\n", slice->worker_id);
    buf_puts(out, "  \"holders\": ");
    holders_append_json(out, holders);
    buf_puts(out, ",\n  \"hosts\": ");
    escape_json_list(out, slice->hosts);
    buf_puts(out, "\n}\n");
}

static void append_hosts(struct buf *out, const struct slice *slice)
{
    buf_putc(out, '\n');
    for (size_t i = 0; i < slice->hosts.count && i < MAX_LISTED_HOSTS; i++) {
        buf_printf(out, "worker %-3zu %s%s\n", i, slice->hosts.items[i],
                   (int)i == slice->worker_id ? "  (this machine)" : "");
    }
    if (slice->hosts.count > MAX_LISTED_HOSTS)
        buf_printf(out, "and %zu more; --json lists all\n", slice->hosts.count - MAX_LISTED_HOSTS);
}

static void append_source(struct buf *out, const char *fact, const char *source)
{
    if (source)
        buf_printf(out, "%-10s from %s\n", fact, source);
}

static int terminal_width(void)
{
    struct winsize size;
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : DEFAULT_WIDTH;
}

static void append_text(struct buf *out, const struct slice *slice, bool is_virtual)
{
    const struct shape *shape = &slice->shape;
    int chips = shape_chips(shape);
    int devices = shape_devices(shape);
    buf_printf(out, "%s%s: %d chip%s (%s) on %d host%s; %d device%s with %s of usable HBM%s\n\n",
               is_virtual ? "virtual " : "", shape_type(shape).text, chips, text_plural(chips),
               shape_topology(shape).text, shape_hosts(shape), text_plural(shape_hosts(shape)),
               devices, text_plural(devices),
               text_from_bytes(generation_usable_hbm(shape->generation)).text,
               devices > 1 ? " each" : "");
    drawing_append(out, shape, terminal_width());
    if (slice->hosts.count > 0)
        append_hosts(out, slice);
    if (slice->source.type)
        buf_putc(out, '\n');
    append_source(out, "type", slice->source.type);
    append_source(out, "shape", slice->source.bounds);
    append_source(out, "hosts", slice->source.hosts);
    append_source(out, "worker id", slice->source.worker_id);
}

static int describe(struct invocation *call, struct slice *slice, struct error *err)
{
    struct options *options = &call->options;
    if (options->operands.count + !!options->virtual_type + !!options->accelerator_type > 1)
        return error_usage(err, "topology takes one type");
    if (options->operands.count)
        options->accelerator_type = options->operands.items[0];
    if (options->accelerator_type && !options->hosts.count && !options->hostfile) {
        *slice = (struct slice){.worker_id = NO_WORKER};
        return shape_parse(options->accelerator_type, &slice->shape, err);
    }
    struct place place;
    if (place_find(call, false, &place, err) < 0)
        return -1;
    if (place.slice_count > 1)
        return error_usage(err, "topology describes one slice at a time");
    *slice = place.slices[0];
    if (!slice->shape.generation && place.kind == PLACE_LISTED)
        return error_usage(err, "name the hosts' type too, with --accelerator-type");
    return 0;
}

static int topology(struct invocation *call, struct error *err)
{
    struct slice slice = {0};
    if (describe(call, &slice, err) < 0)
        return -1;
    if (!slice.shape.generation) {
        error_set(err,
                  "found no TPU on this machine's PCI bus, in its environment or its metadata");
        return error_hint(err, "name a type to see its shape: slicerun topology v4-32");
    }
    bool is_virtual = call->options.virtual_type || (slice.local_chips && *machine_root(call->env));
    SCOPED_BUF text = {0};
    struct holders holders = {0};
    if (slice.local_chips && !call->options.virtual_type)
        holders = holders_find(call->arena, machine_root(call->env));
    if (call->options.json)
        append_json(&text, &slice, is_virtual, holders);
    else
        append_text(&text, &slice, is_virtual);
    return print(&text, err);
}

const struct command TOPOLOGY_COMMAND = {
    .name = "topology",
    .bit = FOR_TOPOLOGY,
    .operands = "[TYPE]",
    .summary = "Describe and draw this machine's slice, or any type.",
    .run = topology,
};
