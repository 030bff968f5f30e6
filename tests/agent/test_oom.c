#include "agent/tasks.h"
#include "base/file.h"

#include "support.h"

#include <stdlib.h>
#include <string.h>

static void put(const char *root, const char *folder, const char *name, const char *text)
{
    SCOPED_ARENA arena = {0};
    struct error err;
    const char *parent = arena_printf(&arena, "%s/%s", root, folder);
    assert_int_equal(folder_create(parent, &err), 0);
    assert_int_equal(
        file_write(arena_printf(&arena, "%s/%s", parent, name), text, strlen(text), &err), 0);
}

static void evidence_is_taken_from_the_nearest_source(UNUSED void **state)
{
    SCOPED_ARENA arena = {0};
    char root[] = "/tmp/slicerun-oom-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_null(oom_evidence(&arena, root, oom_count(root), 7));

    put(root, "proc", "vmstat", "pgfault 1\noom_kill 3\n");
    struct oom_counts without_group = oom_count(root);
    put(root, "proc/self", "cgroup", "0::/jobs/one\n");
    put(root, "sys/fs/cgroup/jobs", "memory.events", "oom 5\noom_kill 1\n");
    struct oom_counts with_group = oom_count(root);

    put(root, "proc", "vmstat", "pgfault 1\noom_kill 4\n");
    assert_non_null(strstr(oom_evidence(&arena, root, without_group, 7), "machine"));
    assert_null(oom_evidence(&arena, root, with_group, 7));

    put(root, "sys/fs/cgroup/jobs", "memory.events", "oom 6\noom_kill 2\n");
    put(root, "dev", "kmsg", "3,9,1,-;Out of memory: Killed process 71 (python)\n");
    assert_non_null(strstr(oom_evidence(&arena, root, with_group, 7), "cgroup"));
    assert_non_null(strstr(oom_evidence(&arena, root, with_group, 71), "pid 71"));
    folder_remove(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(evidence_is_taken_from_the_nearest_source)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
