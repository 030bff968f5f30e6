#include "support.h"

#include "base/prune.h"
#include "pjrt/cache/entry.h"

#include <string.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

enum { GIB = 1 << 30, PROGRAM_SIZE = 20 << 20 };

static fsblkcnt_t free_bytes;
static fsblkcnt_t taken_by_others; /* after each look */

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): it stands in for libc's */
int statvfs(UNUSED const char *path, struct statvfs *disk)
{
    *disk = (struct statvfs){.f_blocks = 1, .f_frsize = 1, .f_bavail = free_bytes};
    free_bytes -= taken_by_others;
    return 0;
}

static size_t files_after_writing(size_t size)
{
    const char *folder = scratch_folder();
    SCOPED_BUF key = {0};
    buf_puts(&key, "key");
    entry_write(folder, &key, arena_array(test_arena, size, 1), size);
    return folder_count_entries(folder);
}

TEST(the_last_of_a_disk_is_left_alone)
{
    free_bytes = GIB + 2000;
    assert_int_equal(files_after_writing(1000), 1);
    assert_int_equal(files_after_writing(2000), 0);
    free_bytes = GIB + PROGRAM_SIZE + 1000;
    taken_by_others = PROGRAM_SIZE;
    assert_int_equal(files_after_writing(PROGRAM_SIZE), 0);
    taken_by_others = 0;
}

TEST(a_limit_on_the_size_of_files_kills_nobody)
{
    struct rlimit usual;
    free_bytes = (fsblkcnt_t)2 * GIB;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){500, usual.rlim_max}), 0);
    size_t count = files_after_writing(1000);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_int_equal(count, 0);
}

static const char *sorted(const char *options)
{
    SCOPED_BUF key = {0};
    buf_puts(&key, "key");
    options_append_sorted(&key, options, strlen(options));
    return arena_strdup(test_arena, buf_text(&key) + strlen("key"));
}

TEST(only_the_order_of_a_map_is_left_out_of_a_key)
{
    /* Overrides, the estimator's options within the debug options, and layouts of arguments. */
    assert_string_equal(sorted("\x3a\1y\x3a\1x\x20\1"), "\x3a\1x\x3a\1y\x20\1");
    assert_string_equal(sorted("\x1a\x0a\x1a\x08\xaa\x16\1y\xaa\x16\1x"),
                        "\x1a\x0a\x1a\x08\xaa\x16\1x\xaa\x16\1y");
    assert_string_equal(sorted("\x0a\1y\x0a\1x"), "\x0a\1y\x0a\1x");
    assert_string_equal(sorted("\x3a\1y\x3a\7x"), "\x3a\1y\x3a\7x");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_of_a_disk_is_left_alone),
        cmocka_unit_test(only_the_order_of_a_map_is_left_out_of_a_key),
        cmocka_unit_test(a_limit_on_the_size_of_files_kills_nobody),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
