#include "support.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static struct arena arena;
struct arena *const test_arena = &arena;

static struct strings scratch_folders;

__attribute__((destructor)) static void clean_up(void)
{
    for (size_t i = 0; i < scratch_folders.count; i++)
        folder_remove(scratch_folders.items[i]);
    arena_free(&arena);
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" does not contain \"%s\"\n", text ? text : "(null)", part);
    _fail(file, line);
}

void check_succeeds(long result, const struct error *err, const char *file, int line)
{
    if (result >= 0)
        return;
    print_error("%s\n", err->message);
    _fail(file, line);
}

/* SplitMix64. */
uint64_t rng_next(struct rng *rng)
{
    uint64_t z = rng->state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ z >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ z >> 27) * UINT64_C(0x94d049bb133111eb);
    return z ^ z >> 31;
}

size_t rng_below(struct rng *rng, size_t bound)
{
    return rng_next(rng) % bound;
}

char *rng_bytes(struct rng *rng, size_t size)
{
    char *bytes = arena_array(&arena, size, 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)rng_next(rng);
    return bytes;
}

char *copy_exactly(const void *bytes, size_t size)
{
    return memcpy(arena_array(&arena, size, 1), bytes, size);
}

const char *scratch_folder(void)
{
    const char *parent = getenv("TMPDIR");
    char *path =
        arena_printf(&arena, "%s/slicerun-unit-XXXXXX", text_is_empty(parent) ? "/tmp" : parent);
    assert_non_null(mkdtemp(path));
    strings_push(&arena, &scratch_folders, path);
    return path;
}

const char *scratch_write(const char *folder, const char *name, const char *text)
{
    const char *path = arena_printf(&arena, "%s/%s", folder, name);
    const char *parent = arena_strndup(&arena, path, (size_t)(strrchr(path, '/') - path));
    struct error err;
    assert_succeeds(folder_create(parent, &err), &err);
    assert_succeeds(file_write(path, text, strlen(text), &err), &err);
    return path;
}
