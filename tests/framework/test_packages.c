#include "support.h"

#include "framework/packages/packages.h"

#include <sys/stat.h>
#include <unistd.h>

#define SITE "lib/python3.12/site-packages/"

/* Its interpreter fails if it is started. */
static const char *make_prefix(void)
{
    const char *prefix = scratch_folder();
    const char *python = scratch_write(prefix, "bin/python", "");
    unlink(python);
    assert_int_equal(symlink("/bin/false", python), 0);
    return prefix;
}

static struct packages list(const char *prefix, struct env env)
{
    struct packages packages;
    struct error err;
    const char *python = arena_printf(test_arena, "%s/bin/python", prefix);
    assert_succeeds(packages_list(test_arena, python, env, &packages, &err), &err);
    return packages;
}

static const char *version_of(const struct packages *packages, const char *name)
{
    const struct package *package = packages_find(packages, name);
    return package ? package->version : "none";
}

TEST(packages_are_read_from_the_folders_that_python_names)
{
    const char *prefix = scratch_folder();
    const char *python =
        scratch_write(prefix, "bin/python",
                      "#!/bin/sh\ncd \"${0%/*}/..\"; echo a wrapper speaks; echo slicerun:3.12.1\n"
                      "for x in nowhere first " SITE " work " SITE
                      "e-3-py3.12.egg; do echo slicerun:$PWD/$x; done\n");
    assert_int_equal(chmod(python, 0700), 0);
    scratch_write(prefix, SITE "torch_xla-2.9.0+git1.dist-info/METADATA", "");
    scratch_write(prefix, SITE "~ax-0.1.dist-info/METADATA", "");
    scratch_write(prefix, SITE "Old.Style-1.5-py3.12.egg-info", "");
    scratch_write(prefix, SITE "jax-0.4.dist-info/METADATA", "");
    scratch_write(prefix, SITE "mine-1.dist-info/direct_url.json",
                  "{\"dir_info\": {\"editable\": true}}");
    scratch_write(prefix, SITE "e-3-py3.12.egg/e.py", "");
    scratch_write(prefix, "work/tool.egg-info/PKG-INFO", "Name: tool\nVersion: 7.dev0\n");
    scratch_write(prefix, "first/jax-0.5.dist-info/METADATA", "");

    struct packages packages = list(prefix, (struct env){0});
    assert_string_equal(packages.python_version, "3.12.1");
    assert_int_equal(packages.count, 7);
    assert_string_equal(version_of(&packages, "Torch-XLA"), "2.9.0+git1");
    assert_string_equal(version_of(&packages, "old_style"), "1.5");
    assert_string_equal(version_of(&packages, "jax"), "0.5");
    assert_string_equal(version_of(&packages, "tool"), "7.dev0");
    assert_string_equal(version_of(&packages, "e"), "3");
    assert_string_equal(version_of(&packages, "torch"), "none");
    assert_true(package_is_editable(packages_find(&packages, "mine")));
    assert_true(package_is_editable(packages_find(&packages, "tool")));
    assert_false(package_is_editable(packages_find(&packages, "jax")));
    assert_false(package_is_editable(packages_find(&packages, "old.style")));
}

TEST(a_program_that_is_no_python_is_named)
{
    struct packages packages;
    struct error err;
    const char *python = arena_printf(test_arena, "%s/bin/python", make_prefix());
    assert_int_equal(packages_list(test_arena, python, (struct env){0}, &packages, &err), -1);
    assert_contains(err.message, "does not run as a Python (exit status 1)");
}

TEST(an_interpreter_is_asked_once_until_its_answer_is_forgotten)
{
    const char *prefix = scratch_folder();
    const char *python = scratch_write(prefix, "bin/python", "#!/bin/sh\necho slicerun:$$\n");
    assert_int_equal(chmod(python, 0700), 0);
    const char *first = list(prefix, (struct env){0}).python_version;
    assert_string_equal(list(prefix, (struct env){0}).python_version, first);
    packages_forget();
    const char *second = list(prefix, (struct env){0}).python_version;
    assert_string_not_equal(second, first);
    assert_string_not_equal(list(prefix, ENV("PYTHONPATH=/other")).python_version, second);
}

TEST(versions_are_ordered_as_pip_orders_them)
{
    struct strings rising =
        STRINGS("0.0.21", "0.1.dev20240101", "1.0.dev1", "1.0a1.dev2", "1.0a1", "1.0a2", "1.0b1",
                "1.0rc1", "1.0", "1.0.post1.dev1", "1.0.post1", "1.0.1", "1.9", "1.10", "1!0.1");
    for (size_t i = 0; i < rising.count; i++) {
        for (size_t j = 0; j < rising.count; j++)
            assert_int_equal(version_compare(rising.items[i], rising.items[j]), (i > j) - (i < j));
    }
    assert_int_equal(version_compare("2.9.0+cpu", "v2.9"), 0);
    assert_int_equal(version_compare("1.0-RC.1", "1.0c1"), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(packages_are_read_from_the_folders_that_python_names),
        cmocka_unit_test(a_program_that_is_no_python_is_named),
        cmocka_unit_test(an_interpreter_is_asked_once_until_its_answer_is_forgotten),
        cmocka_unit_test(versions_are_ordered_as_pip_orders_them),
    };
    return cmocka_run_group_tests_name("packages", tests, NULL, NULL);
}
