#include "support.h"

#include "base/file.h"
#include "base/text.h"
#include "io/proc.h"
#include "io/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t start(struct spawn spawn)
{
    struct error err;
    pid_t pid = process_spawn(&spawn, &err);
    assert_succeeds(pid, &err);
    return pid;
}

static const char *read_to_end(int *fd)
{
    SCOPED_BUF text = {0};
    assert_int_equal(fd_read_all(*fd, 1 << 20, &text), 0);
    fd_close(fd);
    return arena_copy_buf(test_arena, &text);
}

static const char *output_of(struct spawn spawn)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    spawn.fds = (int[]){-1, ends[1]};
    spawn.fd_count = 2;
    pid_t pid = start(spawn);
    fd_close(&ends[1]);
    const char *text = read_to_end(&ends[0]);
    assert_int_equal(process_wait(pid), 0);
    return text;
}

TEST(arguments_and_edits_arrive_byte_for_byte)
{
    setenv("KEPT", "kept", true);
    setenv("REMOVED", "still here", true);
    struct env edits = ENV("ADDED=a \"b\"\n\xFF");
    env_set(test_arena, &edits, "REMOVED", NULL);
    struct strings argv =
        STRINGS("sh", "-c", "printf '%s|' \"$KEPT\" \"${REMOVED-gone}\" \"$ADDED\" \"$@\"", "sh",
                "", "$x *");
    assert_string_equal(output_of((struct spawn){.argv = argv, .edits = edits}),
                        "kept|gone|a \"b\"\n\xFF||$x *|");
}

TEST(a_shell_reads_quoted_words_back_unchanged)
{
    static const char TRICKY[] = "'\"\\$`*?~#=;&|<>(){}[]! \t\na-\xFF";
    struct rng rng = {6};
    SCOPED_BUF command = {0};
    SCOPED_BUF expected = {0};
    buf_puts(&command, "printf %s/");
    for (int i = 0; i < 1000; i++) {
        char word[6] = "";
        for (size_t c = rng_below(&rng, sizeof word); c-- > 0;)
            word[c] = TRICKY[rng_below(&rng, sizeof TRICKY - 1)];
        buf_putc(&command, ' ');
        text_shell_quote(&command, word);
        buf_printf(&expected, "%s/", word);
    }
    assert_string_equal(output_of((struct spawn){.argv = STRINGS("sh", "-c", command.data)}),
                        expected.data);
}

TEST(the_program_is_found_in_the_new_path_and_runs_in_its_folder)
{
    const char *folder = scratch_folder();
    scratch_write(folder, "plain/tool", "not executable");
    scratch_write(folder, "note", "in the folder\n");
    chmod(scratch_write(folder, "bin/tool", "#!/bin/sh\nread -r x <note; echo \"$x\"\n"), 0700);
    struct env edits = ENV(arena_printf(test_arena, "PATH=%s/plain:%s/bin", folder, folder));
    assert_string_equal(
        output_of((struct spawn){.argv = STRINGS("tool"), .edits = edits, .folder = folder}),
        "in the folder\n");
}

TEST(a_failure_to_start_is_reported_and_leaves_no_child)
{
    const char *folder = scratch_folder();
    const struct {
        struct spawn spawn;
        int cause;
        const char *message;
    } cases[] = {
        {{.argv = STRINGS("no-such-program")}, ENOENT, "cannot run no-such-program"},
        {{.argv = STRINGS(scratch_write(folder, "plain", ""))}, EACCES, "Permission denied"},
        {{.argv = STRINGS("true"), .folder = "/dev/null"}, ENOTDIR, "cannot enter the folder"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct error err;
        assert_int_equal(process_spawn(&cases[i].spawn, &err), -1);
        assert_int_equal(errno, cases[i].cause);
        assert_contains(err.message, cases[i].message);
        assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
    }
}

TEST(descriptors_may_trade_places)
{
    int a[2];
    int b[2];
    assert_int_equal(pipe2(a, O_CLOEXEC), 0);
    assert_int_equal(pipe2(b, O_CLOEXEC), 0);
    int fds[64];
    memset(fds, -1, sizeof fds);
    assert_true(b[1] < (int)COUNT_OF(fds));
    fds[a[1]] = b[1];
    fds[b[1]] = a[1];
    const char *script =
        arena_printf(test_arena, "printf first >/dev/fd/%d; printf second >/dev/fd/%d", a[1], b[1]);
    pid_t pid = start(
        (struct spawn){.argv = STRINGS("sh", "-c", script), .fds = fds, .fd_count = COUNT_OF(fds)});
    fd_close(&a[1]);
    fd_close(&b[1]);
    assert_string_equal(read_to_end(&a[0]), "second");
    assert_string_equal(read_to_end(&b[0]), "first");
    assert_int_equal(process_wait(pid), 0);
}

TEST(a_child_does_not_inherit_ignored_signals)
{
    signal(SIGPIPE, SIG_IGN);
    pid_t pid = start((struct spawn){.argv = STRINGS("sh", "-c", "kill -PIPE $$")});
    signal(SIGPIPE, SIG_DFL);
    assert_int_equal(process_wait(pid), EXIT_SIGNAL_BASE + SIGPIPE);
}

TEST(a_child_can_lead_its_own_session)
{
    pid_t pid = start((struct spawn){.argv = STRINGS("sleep", "20"), .in_new_session = true});
    pid_t session = getsid(pid);
    kill(pid, SIGKILL);
    process_wait(pid);
    assert_int_equal(session, pid);
}

TEST(an_orphan_gets_its_signal)
{
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    pid_t parent = fork();
    if (parent == 0) {
        struct spawn spawn = {.argv = STRINGS("sh", "-c", "sleep 3 >/dev/null; echo survived"),
                              .fds = (int[]){-1, ends[1]},
                              .fd_count = 2,
                              .signal_if_orphaned = SIGKILL};
        struct error err;
        _exit(process_spawn(&spawn, &err) < 0);
    }
    fd_close(&ends[1]);
    assert_int_equal(process_wait(parent), 0);
    assert_string_equal(read_to_end(&ends[0]), "");
}

TEST(capture_drains_both_streams_at_once)
{
    SCOPED_BUF out = {0};
    SCOPED_BUF messages = {0};
    struct error err;
    struct strings argv =
        STRINGS("sh", "-c", "head -c 300000 /dev/zero >&2; head -c 200000 /dev/zero; exit 3");
    assert_int_equal(process_capture(argv, (struct env){0}, &out, &messages, &err), 3);
    assert_int_equal(out.size, 200000);
    assert_int_equal(messages.size, 300000);
}

TEST(ends_are_described_in_words)
{
    assert_string_equal(process_describe_end(test_arena, W_EXITCODE(3, 0)), "exited with status 3");
    assert_string_equal(process_describe_end(test_arena, W_EXITCODE(0, SIGSEGV)),
                        "was killed by SIGSEGV (signal 11)");
    assert_string_equal(process_describe_end(test_arena, W_EXITCODE(0, 40)),
                        "was killed by signal 40");
}

TEST(a_question_that_outlasts_its_patience_is_ended)
{
    struct error err;
    assert_int_equal(process_ask(STRINGS("sleep", "900"), (struct env){0}, 50, NULL, NULL, &err),
                     -1);
    assert_contains(err.message, "within 0.05 s");
}

TEST(a_child_that_has_come_and_gone_shows_in_its_parents_usage)
{
    uint64_t before = proc_usage(getpid()).child_faults;
    assert_int_equal(proc_usage(getpid()).child_faults, before);
    struct error err;
    assert_succeeds(process_ask(STRINGS("true"), (struct env){0}, 60000, NULL, NULL, &err), &err);
    assert_true(proc_usage(getpid()).child_faults > before);
    assert_int_equal(proc_status(getpid()).state, 'R');
    assert_int_equal(proc_status(getpid()).parent, getppid());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_question_that_outlasts_its_patience_is_ended),
        cmocka_unit_test(arguments_and_edits_arrive_byte_for_byte),
        cmocka_unit_test(a_shell_reads_quoted_words_back_unchanged),
        cmocka_unit_test(the_program_is_found_in_the_new_path_and_runs_in_its_folder),
        cmocka_unit_test(a_failure_to_start_is_reported_and_leaves_no_child),
        cmocka_unit_test(descriptors_may_trade_places),
        cmocka_unit_test(a_child_does_not_inherit_ignored_signals),
        cmocka_unit_test(a_child_can_lead_its_own_session),
        cmocka_unit_test(an_orphan_gets_its_signal),
        cmocka_unit_test(capture_drains_both_streams_at_once),
        cmocka_unit_test(a_child_that_has_come_and_gone_shows_in_its_parents_usage),
        cmocka_unit_test(ends_are_described_in_words),
    };
    return cmocka_run_group_tests_name("process", tests, NULL, NULL);
}
