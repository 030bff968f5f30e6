#include "support.h"

#include "base/file.h"
#include "sync/receive.h"
#include "sync/tree.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

static bool survives_the_wire(const char *first, const char *second)
{
    struct entry entries[] = {{.path = first}, {.path = second}};
    struct manifest manifest = {
        .entries = entries, .count = 2, .ignore = {.prefix = ""}, .new_folder = "", .source = ""};
    SCOPED_BUF out = {0};
    manifest_put(&out, &manifest);
    return manifest_take(test_arena, &(struct frame){.next = out.data, .left = out.size},
                         &manifest);
}

TEST(a_manifest_names_only_paths_within_the_folder_and_in_order)
{
    assert_true(survives_the_wire("...", "z/..a/.b"));
    assert_false(survives_the_wire("b", "a"));
    assert_false(survives_the_wire("a", "a"));
    struct strings bad = STRINGS("", "/a", "..", "../a", "a/../../b", "a/..", "a//b", "a/", "./a");
    for (size_t i = 0; i < bad.count; i++)
        assert_false(survives_the_wire(bad.items[i], "z"));
}

TEST(a_link_that_appears_after_the_plan_is_not_followed)
{
    const char *outside = scratch_folder();
    const char *kept = scratch_write(outside, "kept", "");
    assert_int_equal(chdir(scratch_folder()), 0);
    assert_int_equal(symlink(outside, "link"), 0);
    struct error err;
    const char *staged = scratch_write(".", "staged", "");
    assert_int_equal(commit_entry(&(struct entry){.path = "link/new"}, staged, &err), -1);
    assert_false(file_is_regular("link/new"));
    commit_delete("link/kept", &err);
    assert_true(file_is_regular(kept));
}

TEST(only_scratch_folders_from_long_ago_are_removed)
{
    assert_int_equal(chdir(scratch_folder()), 0);
    const char *old = scratch_create(test_arena);
    const char *recent = scratch_create(test_arena);
    scratch_write(".", "users/file", "");
    const struct timespec long_ago[2] = {{.tv_sec = 1}, {.tv_sec = 1}};
    assert_int_equal(utimensat(AT_FDCWD, old, long_ago, 0), 0);
    assert_int_equal(utimensat(AT_FDCWD, "users", long_ago, 0), 0);
    assert_non_null(scratch_create(test_arena));
    assert_false(file_is_folder(old));
    assert_true(file_is_folder(recent));
    assert_true(file_is_folder("users"));
}

TEST(many_stars_take_no_long_time)
{
    SCOPED_BUF pattern = {0};
    SCOPED_BUF path = {0};
    for (int i = 0; i < 50; i++) {
        buf_puts(&pattern, "**/a/");
        buf_puts(&path, "a/a/");
    }
    buf_puts(&pattern, "b");
    struct ignore ignore = {.prefix = ""};
    ignore_add(test_arena, &ignore, "", pattern.data);
    assert_true(ignore_matches(&ignore, arena_printf(test_arena, "%sb", path.data), false));
    assert_false(ignore_matches(&ignore, arena_printf(test_arena, "%sc", path.data), false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_manifest_names_only_paths_within_the_folder_and_in_order),
        cmocka_unit_test(a_link_that_appears_after_the_plan_is_not_followed),
        cmocka_unit_test(only_scratch_folders_from_long_ago_are_removed),
        cmocka_unit_test(many_stars_take_no_long_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
