/* A TPU keeps an array in tiles of 8 rows by 128 columns, so some arrays take more than their size.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The bytes that an array takes in HBM. The compiler chooses which two axes to tile, and is taken
 * to choose those that waste least. */
double tiled_bytes(const int64_t *sizes, size_t axes, int element_bits);
