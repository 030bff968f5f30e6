#include "topology/drawing.h"

#include <stdio.h>

enum { MAX_BANDS = 4, GAP = 3, MIN_CELL = 5 };

/* The columns between two vertical bars. */
static int cell_width(const struct shape *shape)
{
    int width = 2 * shape->chips_per_host.at[AXIS_X] + 1;
    return width < MIN_CELL ? MIN_CELL : width;
}

static int layer_width(const struct shape *shape)
{
    return shape->hosts.at[AXIS_X] * (cell_width(shape) + 1) + 1;
}

static void pad(struct buf *out, size_t start, int width, char fill)
{
    while (!out->failed && out->size < start + (size_t)width)
        buf_putc(out, fill);
}

/* A border carries the numbers of the hosts below it. */
static void append_border(struct buf *out, const struct shape *shape, const int *worker_at, int y,
                          int z)
{
    for (int x = 0; x < shape->hosts.at[AXIS_X]; x++) {
        buf_putc(out, '+');
        size_t start = out->size;
        if (y < shape->hosts.at[AXIS_Y])
            buf_printf(out, "h%d",
                       worker_at[bounds_index(shape->hosts, (struct bounds){{x, y, z, 0}})]);
        pad(out, start, cell_width(shape), '-');
    }
    buf_putc(out, '+');
}

static void append_chips(struct buf *out, const struct shape *shape)
{
    for (int x = 0; x < shape->hosts.at[AXIS_X]; x++) {
        buf_putc(out, '|');
        size_t start = out->size;
        for (int chip = 0; chip < shape->chips_per_host.at[AXIS_X]; chip++)
            buf_puts(out, " o");
        pad(out, start, cell_width(shape), ' ');
    }
    buf_putc(out, '|');
}

/* Row -1 is the heading. */
static void append_band(struct buf *out, const struct shape *shape, const int *worker_at,
                        int first_z, int end_z)
{
    int rows_per_host = shape->chips_per_host.at[AXIS_Y] + 1;
    int first_row = shape->hosts.at[AXIS_Z] > 1 ? -1 : 0;
    for (int row = first_row; row <= shape->hosts.at[AXIS_Y] * rows_per_host; row++) {
        for (int z = first_z; z < end_z; z++) {
            size_t start = out->size;
            if (row < 0)
                buf_printf(out, "z=%d", z);
            else if (row % rows_per_host == 0)
                append_border(out, shape, worker_at, row / rows_per_host, z);
            else
                append_chips(out, shape);
            if (z + 1 < end_z)
                pad(out, start, layer_width(shape) + GAP, ' ');
        }
        buf_putc(out, '\n');
    }
}

void drawing_append(struct buf *out, const struct shape *shape, const int *worker_at, int width)
{
    int layers = shape->hosts.at[AXIS_Z];
    int per_band = (width + GAP) / (layer_width(shape) + GAP);
    if (per_band < 1)
        per_band = 1;

    int z = 0;
    for (int band = 0; band < MAX_BANDS && z < layers; band++, z += per_band)
        append_band(out, shape, worker_at, z, z + per_band < layers ? z + per_band : layers);
    if (z < layers)
        buf_printf(out, "... and so on, up to z=%d\n", layers - 1);
}
