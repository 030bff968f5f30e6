#include "cli/topology_output.h"

#include "base/escape.h"
#include "base/text.h"
#include "topology/drawing.h"
#include "topology/part.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100, MAX_LISTED_HOSTS = 16 };

static void append_json_text(struct buf *out, const char *key, const char *value)
{
    buf_printf(out, "  \"%s\": ", key);
    escape_json(out, value);
    buf_puts(out, ",\n");
}

static void append_json_numbers(struct buf *out, const char *key, struct numbers list)
{
    buf_printf(out, "  \"%s\": [", key);
    for (size_t i = 0; i < list.count; i++)
        buf_printf(out, "%s%d", i ? ", " : "", list.at[i]);
    buf_puts(out, "],\n");
}

static void append_json_sources(struct buf *out, const struct slice *slice)
{
    const char *const keys[] = {"type", "shape", "hosts", "worker_id"};
    const char *const sources[] = {slice->source.type, slice->source.bounds, slice->source.hosts,
                                   slice->source.worker_id};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        buf_printf(out, "%s\"%s\": ", i ? ", " : "  \"sources\": {", keys[i]);
        escape_json(out, sources[i]);
    }
    buf_puts(out, "},\n");
}

static int count_devices(const struct slice *slice)
{
    return slice->part.is_one_device ? 1 : shape_devices(&slice->shape);
}

void topology_append_json(struct buf *out, const struct slice_report *described)
{
    SCOPED_ARENA arena = {0};
    const struct slice *slice = &described->slice;
    const struct shape *shape = &slice->shape;
    buf_puts(out, "{\n");
    append_json_text(out, "accelerator_type", shape_type(shape).text);
    append_json_text(out, "generation", shape->generation->name);
    append_json_text(out, "topology", shape_topology(shape).text);
    append_json_text(out, "host_bounds", bounds_format(shape->hosts).text);
    append_json_text(out, "chips_per_host_bounds", bounds_format(shape->chips_per_host).text);
    buf_printf(out, "  \"num_hosts\": %d,\n  \"num_chips\": %d,\n  \"num_devices\": %d,\n",
               shape_hosts(shape), shape_chips(shape), count_devices(slice));
    buf_printf(out, "  \"hbm_bytes_per_device\": %lld,\n  \"virtual\": %s,\n",
               (long long)generation_usable_hbm(shape->generation),
               described->is_virtual ? "true" : "false");
    if (slice->worker_id == NO_WORKER)
        buf_puts(out, "  \"worker_id\": null,\n");
    else
        buf_printf(out, "  \"worker_id\": %d,\n", slice->worker_id);
    buf_printf(out, "  \"local_chips\": %d,\n", slice->local_chips);
    append_json_text(out, "part_of",
                     slice->part.whole.generation ? shape_type(&slice->part.whole).text : NULL);
    append_json_numbers(out, "workers", described->workers);
    append_json_numbers(out, "chips", slice_chips(&arena, slice));
    if (described->is_probed)
        append_json_numbers(
            out, "layout", (struct numbers){(int *)described->worker_at, described->workers.count});
    append_json_sources(out, slice);
    buf_puts(out, "  \"warnings\": ");
    escape_json_list(out, slice->warnings);
    buf_puts(out, ",\n  \"holders\": ");
    holders_append_json(out, described->holders);
    buf_puts(out, ",\n  \"hosts\": ");
    escape_json_list(out, slice->hosts);
    buf_puts(out, "\n}\n");
}

static void append_hosts(struct buf *out, const struct slice *slice, struct numbers workers)
{
    buf_putc(out, '\n');
    for (size_t i = 0; i < slice->hosts.count && i < MAX_LISTED_HOSTS; i++) {
        buf_printf(out, "worker %-3d %s%s\n", workers.at[i], slice->hosts.items[i],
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

void topology_append_text(struct buf *out, const struct slice_report *described)
{
    SCOPED_ARENA arena = {0};
    const struct slice *slice = &described->slice;
    const char *adjective = described->is_virtual ? "virtual " : "";
    const struct shape *shape = &slice->shape;
    int chips = shape_chips(shape);
    int devices = count_devices(slice);
    buf_printf(out, "%s: %d chip%s (%s) on %d host%s; %d device%s with %s of usable HBM%s\n\n",
               part_describe(&arena, slice, adjective), chips, text_plural(chips),
               shape_topology(shape).text, shape_hosts(shape), text_plural(shape_hosts(shape)),
               devices, text_plural(devices),
               text_from_bytes(generation_usable_hbm(shape->generation)).text,
               devices > 1 ? " each" : "");
    drawing_append(out, shape, described->worker_at, terminal_width());
    if (slice->hosts.count > 0)
        append_hosts(out, slice, described->workers);
    if (slice->source.type)
        buf_putc(out, '\n');
    if (slice->source.type && slice->worker_id != NO_WORKER && !slice->local_chips)
        buf_puts(out, "this machine has none of its chips; the slice is only described here\n");
    append_source(out, "type", slice->source.type);
    append_source(out, "shape", slice->source.bounds);
    append_source(out, "hosts", slice->source.hosts);
    append_source(out, "worker id", slice->source.worker_id);
    append_source(out, "layout", described->is_probed ? "a probe" : NULL);
}

void topology_append_exports(struct buf *out, struct env variables)
{
    const char *before = "unset ";
    for (size_t i = 0; i < variables.count; i++) {
        if (!variables.vars[i].value) {
            buf_printf(out, "%s%s", before, variables.vars[i].name);
            before = " ";
        }
    }
    buf_putc(out, '\n');
    for (size_t i = 0; i < variables.count; i++) {
        if (variables.vars[i].value) {
            buf_printf(out, "export %s=", variables.vars[i].name);
            text_shell_quote(out, variables.vars[i].value);
            buf_putc(out, '\n');
        }
    }
}
