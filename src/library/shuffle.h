/* The permutation that torch.randperm draws from a CPU generator with a given seed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Writes the numbers below `count` to `order`. As in PyTorch, only the seed's low 32 bits count. */
void shuffle_indices(uint64_t seed, size_t *order, size_t count);
