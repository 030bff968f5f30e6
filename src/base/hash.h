/* 64-bit FNV-1a. It tells contents apart; it is no defence against someone who forges them. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define HASH_START UINT64_C(0xcbf29ce484222325)

/* Pass one result to the next call to hash several pieces. */
static inline uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/* For megabytes: several times as fast, with other results. A product never carries a change
 * downwards, so the shift does. */
static inline uint64_t hash_bulk(uint64_t hash, const void *bytes, size_t size)
{
    const char *next = bytes;
    for (uint64_t word; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash_bytes(hash, next, size);
}

/* For qsort and bsearch. */
static inline int hash_compare(const void *a, const void *b)
{
    uint64_t first = *(const uint64_t *)a;
    uint64_t second = *(const uint64_t *)b;
    return (first > second) - (first < second);
}
