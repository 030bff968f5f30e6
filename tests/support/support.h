/* What the unit tests share: cmocka, repeatable random input, and scratch files. */
#pragma once

#include "base/arena.h"
#include "base/env.h"
#include "base/error.h"

/* cmocka.h expects these to come first. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(UNUSED void **state)

/* Freed when the program ends. */
extern struct arena *const test_arena;

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* Asserts that a call which reports through `err` succeeded, and shows the message if not. */
#define assert_succeeds(call, err) check_succeeds(call, err, __FILE__, __LINE__)
void check_succeeds(long result, const struct error *err, const char *file, int line);

/* ENV("A=1", "B=2") */
#define ENV(...) env_from_strings(test_arena, (char *const[]){__VA_ARGS__, NULL})

/* Set `state` to any constant; the sequence is the same on every machine. */
struct rng {
    uint64_t state;
};

uint64_t rng_next(struct rng *rng);
size_t rng_below(struct rng *rng, size_t bound);
char *rng_bytes(struct rng *rng, size_t size);

/* A copy in memory of exactly that size, so that the sanitizer sees a read past the end. */
char *copy_exactly(const void *bytes, size_t size);

/* A new folder, which is removed when the program ends. */
const char *scratch_folder(void);

/* Writes `folder`/`name`, with any missing parents, and returns the path. */
const char *scratch_write(const char *folder, const char *name, const char *text);
