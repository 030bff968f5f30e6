#include "base/tiles.h"

enum { TILE_COLUMNS = 128, TILE_ROWS = 8 };

static double growth(int64_t size, int64_t tile)
{
    return ((double)size + (double)((tile - size % tile) % tile)) / (double)size;
}

/* An array of few rows has lower tiles. */
static double row_growth(int64_t rows)
{
    return growth(rows, rows <= 2 ? 2 : rows <= 4 ? 4 : TILE_ROWS);
}

double tiled_bytes(const int64_t *sizes, size_t axes, int element_bits)
{
    double bytes = element_bits / 8.0;
    for (size_t i = 0; i < axes; i++) {
        if (sizes[i] <= 0)
            return 0;
        bytes *= (double)sizes[i];
    }
    double least = axes == 1 ? growth(sizes[0], TILE_COLUMNS) : 1;
    for (size_t column = 0, tried = 0; column < axes; column++) {
        for (size_t row = 0; row < axes; row++) {
            double padded = growth(sizes[column], TILE_COLUMNS) * row_growth(sizes[row]);
            if (row != column && (tried++ == 0 || padded < least))
                least = padded;
        }
    }
    bytes *= least;
    return bytes < 0x1p52 ? (double)(int64_t)(bytes + 0.5) : bytes;
}
