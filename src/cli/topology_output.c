#include "cli/topology_output.h"

#include "base/json.h"
#include "base/text.h"
#include "topology/drawing.h"
#include "topology/part.h"

#include <sys/ioctl.h>
#include <unistd.h>

enum { DEFAULT_WIDTH = 100, MAX_LISTED_HOSTS = 16 };

static int count_devices(const struct slice *slice)
{
    return slice->part.is_one_device ? 1 : shape_devices(&slice->shape);
}

void topology_append_json(struct buf *out, const struct slice_report *described)
{
    SCOPED_ARENA arena = {0};
    const struct slice *slice = &described->slice;
    const struct shape *shape = &slice->shape;
    json_open(out, NULL, '{');
    json_put_text(json_line(out, 2), "accelerator_type", shape_type(shape).text);
    json_put_text(json_line(out, 2), "generation", shape->generation->name);
    json_put_text(json_line(out, 2), "topology", shape_topology(shape).text);
    json_put_text(json_line(out, 2), "host_bounds", bounds_format(shape->hosts).text);
    json_put_text(json_line(out, 2), "chips_per_host_bounds",
                  bounds_format(shape->chips_per_host).text);
    json_put_int(json_line(out, 2), "num_hosts", shape_hosts(shape));
    json_put_int(json_line(out, 2), "num_chips", shape_chips(shape));
    json_put_int(json_line(out, 2), "num_devices", count_devices(slice));
    json_put_int(json_line(out, 2), "hbm_bytes_per_device",
                 generation_usable_hbm(shape->generation));
    json_put_bool(json_line(out, 2), "virtual", described->is_virtual);
    json_put_if(json_line(out, 2), "worker_id", slice->worker_id != NO_WORKER, "%d",
                slice->worker_id);
    json_put_int(json_line(out, 2), "local_chips", slice->local_chips);
    json_put_text(json_line(out, 2), "part_of",
                  slice->part.whole.generation ? shape_type(&slice->part.whole).text : NULL);
    json_put_numbers(json_line(out, 2), "workers", described->workers);
    json_put_numbers(json_line(out, 2), "chips", slice_chips(&arena, slice));
    if (described->is_probed)
        json_put_numbers(json_line(out, 2), "layout",
                         (struct numbers){(int *)described->worker_at, described->workers.count});
    json_open(json_line(out, 2), "sources", '{');
    json_put_text(out, "type", slice->source.type);
    json_put_text(out, "shape", slice->source.bounds);
    json_put_text(out, "hosts", slice->source.hosts);
    json_put_text(out, "worker_id", slice->source.worker_id);
    buf_putc(out, '}');
    json_put_strings(json_line(out, 2), "warnings", slice->warnings);
    holders_append_json(json_line(out, 2), described->holders);
    json_put_strings(json_line(out, 2), "hosts", slice->hosts);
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
