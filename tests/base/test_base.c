#include "support.h"

#include "base/escape.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/task_queue.h"
#include "base/text.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

TEST(buf_agrees_with_a_plain_array)
{
    enum { STEPS = 2000, LONGEST = 200 };
    struct rng rng = {1};
    SCOPED_BUF buf = {0};
    char *model = arena_array(test_arena, STEPS, LONGEST);
    size_t size = 0;
    for (int step = 0; step < STEPS; step++) {
        size_t n = rng_below(&rng, LONGEST);
        size_t action = rng_below(&rng, 16);
        if (action == 0) {
            buf_truncate(&buf, n);
            size = n < size ? n : size;
        } else if (action < 6) {
            buf_drop_front(&buf, n);
            n = n < size ? n : size;
            size -= n;
            memmove(model, model + n, size);
        } else {
            buf_append(&buf, memcpy(model + size, rng_bytes(&rng, n), n), n);
            size += n;
        }
        assert_int_equal(buf.size, size);
        assert_memory_equal(buf_text(&buf), model, size);
        assert_int_equal(buf_text(&buf)[size], '\0');
    }
}

TEST(buf_stays_failed_and_keeps_its_contents)
{
    SCOPED_BUF buf = {0};
    buf_printf(&buf, "%s-%d", "v4", 8);
    assert_null(buf_reserve(&buf, SIZE_MAX));
    buf_puts(&buf, "lost");
    assert_true(buf.failed);
    assert_string_equal(buf_text(&buf), "v4-8");
}

TEST(strings_always_end_with_null)
{
    struct strings list = {0};
    for (int i = 0; i < 70; i++) {
        strings_push(test_arena, &list, arena_printf(test_arena, "%d", i));
        assert_null(list.items[list.count]);
    }
    assert_string_equal(list.items[0], "0");
    assert_true(strings_contain(list, "69"));
    assert_false(strings_contain(list, "70"));
}

TEST(split_trims_and_keeps_empty_pieces)
{
    struct strings pieces = strings_split(test_arena, " a ,,b c,\n", ',');
    assert_string_equal(strings_join(test_arena, pieces, "|"), "a||b c|");
    assert_int_equal(strings_split(test_arena, "", ',').count, 0);
}

TEST(env_keeps_order_and_applies_removals)
{
    struct env env = ENV("A=1", "no equals sign", "B=x=y", "EMPTY=", "C=3");
    struct env edits = {0};
    env_set(test_arena, &edits, "C", NULL);
    env_set_int(test_arena, &edits, "D", -4);
    env_set(test_arena, &edits, "A", "2");
    env_apply(test_arena, &env, edits);
    assert_string_equal(strings_join(test_arena, env_to_strings(test_arena, env), " "),
                        "A=2 B=x=y EMPTY= D=-4");
    assert_string_equal(env_get(env, "B"), "x=y");
    assert_null(env_get(env, "C"));
    assert_null(env_get(env, "EMPTY"));
}

TEST(context_amends_an_error_and_setting_resets_it)
{
    struct error err;
    assert_int_equal(error_usage(&err, "bad %d", 1), -1);
    error_hint(&err, "fix it");
    error_context(&err, "in %s", "a file");
    assert_string_equal(err.message, "in a file: bad 1");
    assert_string_equal(err.hint, "fix it");
    assert_true(error_is_usage(&err));

    errno = ENOENT;
    error_errno(&err, "after '%s'", err.message);
    assert_string_equal(err.message, "after 'in a file: bad 1': No such file or directory");
    assert_string_equal(err.hint, "");
    assert_false(error_is_usage(&err));
}

TEST(long_errors_are_cut)
{
    struct error err;
    error_set(&err, "%5000s", "cause");
    error_context(&err, "%5000s", "context");
    assert_int_equal(strlen(err.message), sizeof err.message - 1);
}

TEST(integers_are_whole_strings_within_range)
{
    int value = 7;
    struct strings bad = STRINGS("", "-", " 1", "1 ", "+1", "1.0", "0x1", "11", "-6", "4294967297",
                                 "99999999999999999999");
    for (size_t i = 0; i < bad.count; i++)
        assert_false(text_to_int(bad.items[i], -5, 10, &value));
    assert_int_equal(value, 7);
    assert_true(text_to_int("010", -5, 10, &value));
    assert_int_equal(value, 10);
    assert_true(text_to_int("-2147483648", INT_MIN, 0, &value));
    assert_int_equal(value, INT_MIN);
}

TEST(booleans_have_several_spellings)
{
    struct strings words = STRINGS("No", "YES", "false", "True", "off", "on", "0", "1");
    bool value;
    for (size_t i = 0; i < words.count; i++) {
        assert_true(text_to_bool(words.items[i], &value));
        assert_int_equal(value, i % 2);
    }
    assert_false(text_to_bool("2", &value));
}

TEST(sizes_are_read_and_printed_in_powers_of_1024)
{
    static const struct {
        const char *text;
        int64_t bytes;
        const char *printed;
    } CASES[] = {{"0", 0, "0B"},
                 {"1023b", 1023, "1023B"},
                 {"4096", 4096, "4.00K"},
                 {"512M", 512 << 20, "512.00M"},
                 {"64 mb", 64 << 20, "64.00M"},
                 {"1.5GiB", 3 << 29, "1.50G"},
                 {"2048T", INT64_C(1) << 51, "2048.00T"}};
    int64_t bytes;
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        assert_true(text_to_bytes(CASES[i].text, &bytes));
        assert_int_equal(bytes, CASES[i].bytes);
        assert_string_equal(text_from_bytes(bytes).text, CASES[i].printed);
    }
    struct strings bad =
        STRINGS("", "G", "-1G", "1e3", "0x10", "inf", "1.2.3", "1,5G", "1Q", "1GG", "9999999T");
    for (size_t i = 0; i < bad.count; i++)
        assert_false(text_to_bytes(bad.items[i], &bytes));
}

TEST(last_lines_ignore_the_final_newline)
{
    assert_string_equal(text_last_lines("a\nb\nc\n", 2), "b\nc\n");
    assert_string_equal(text_last_lines("a\nb\nc", 1), "c");
    assert_string_equal(text_last_lines("a\nb", 5), "a\nb");
    assert_string_equal(text_last_lines("", 1), "");
}

static void encode_utf8(uint32_t point, size_t length, char *out)
{
    for (size_t i = length - 1; i > 0; i--, point >>= 6)
        out[i] = (char)(0x80 | (point & 0x3F));
    out[0] = (char)(length == 1 ? point : 0xFF00U >> length | point);
}

TEST(utf8_accepts_only_the_shortest_form_of_each_character)
{
    for (uint32_t point = 0; point < 0x120000; point++) {
        size_t shortest = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
        bool exists = point <= 0x10FFFF && (point < 0xD800 || point > 0xDFFF);
        for (size_t length = shortest; length <= 4; length++) {
            char bytes[4];
            encode_utf8(point, length, bytes);
            assert_int_equal(text_utf8_length(bytes, 4), exists && length == shortest ? length : 0);
        }
    }
    assert_int_equal(text_utf8_length(copy_exactly("\xE2\x82", 2), 2), 0);
}

static const char *suggest(const char *typed)
{
    struct suggestion suggestion = {.typed = typed};
    struct strings words = STRINGS("launch", "test", "tpu_name", "tpu_zone");
    for (size_t i = 0; i < words.count; i++)
        suggestion_offer(&suggestion, words.items[i]);
    return suggestion.best;
}

TEST(suggestions_are_close_or_absent)
{
    assert_string_equal(suggest("lanuch"), "launch");
    assert_string_equal(suggest("TPU-ZONE"), "tpu_zone");
    assert_string_equal(suggest("tpu_nane"), "tpu_name");
    assert_string_equal(suggest("etts"), "test");
    assert_null(suggest("deploy"));
    assert_null(suggest(arena_printf(test_arena, "%500s", "test")));
}

TEST(json_and_xml_hold_any_bytes)
{
    SCOPED_BUF out = {0};
    escape_json_list(&out, STRINGS("a\"\\\n", "\xC3\xA9\xFF", NULL));
    assert_string_equal(buf_text(&out), "[\"a\\\"\\\\\\u000a\", \"\xC3\xA9\\udcff\", null]");
    buf_truncate(&out, 0);
    escape_xml(&out, "<&\"\n\x1B\xFF\xEF\xBF\xBF\xC3\xA9");
    assert_string_equal(buf_text(&out),
                        "&#60;&#38;&#34;&#10;\xEF\xBF\xBD\xEF\xBF\xBD\xEF\xBF\xBD\xC3\xA9");
}

TEST(hash_matches_the_published_vector_in_pieces)
{
    assert_int_equal(hash_bytes(hash_bytes(HASH_START, "foo", 3), "bar", 3),
                     UINT64_C(0x85944171f73967e8));
}

TEST(files_are_read_up_to_the_limit)
{
    const char *path = scratch_write(scratch_folder(), "file", "12345");
    SCOPED_BUF text = {0};
    struct error err;
    assert_succeeds(file_read(path, 5, &text, &err), &err);
    assert_string_equal(buf_text(&text), "12345");
    assert_int_equal(file_read(path, 4, &text, &err), -1);
    assert_contains(err.message, "larger than the limit of 4B");
    assert_int_equal(file_read("/dev/zero", 1 << 20, &text, &err), -1);
    assert_contains(err.message, "1.00M");
}

TEST(an_early_end_of_input_is_a_reset)
{
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(fd_write_all(ends[1], "ab", 2), 0);
    fd_close(&ends[1]);
    char bytes[3];
    assert_int_equal(fd_read_exactly(ends[0], bytes, sizeof bytes), -1);
    fd_close(&ends[0]);
    assert_int_equal(errno, ECONNRESET);
    assert_int_equal(ends[0], -1);
}

TEST(folders_are_private_and_removal_does_not_follow_links)
{
    const char *outside = scratch_folder();
    const char *kept = scratch_write(outside, "kept", "");
    const char *top = arena_printf(test_arena, "%s/a", scratch_folder());
    struct error err;
    assert_succeeds(folder_create(arena_printf(test_arena, "%s//b/c/", top), &err), &err);
    struct stat info;
    assert_int_equal(stat(top, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0700);
    assert_int_equal(folder_create(kept, &err), -1);

    assert_int_equal(symlink(outside, arena_printf(test_arena, "%s/b/link", top)), 0);
    folder_remove(top);
    assert_false(file_is_folder(top));
    assert_true(file_is_regular(kept));
}

struct numbered_task {
    struct task task;
    int *counter;
    int turn;
    bool takes_signals;
};

static void take_turn(struct task *task)
{
    struct numbered_task *numbered = (struct numbered_task *)task;
    numbered->turn = ++*numbered->counter;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    numbered->takes_signals = !sigismember(&blocked, SIGINT);
}

TEST(tasks_run_in_order_on_a_thread_without_signals)
{
    enum { COUNT = 1000 };
    struct numbered_task *tasks = arena_array(test_arena, COUNT, sizeof *tasks);
    int counter = 0;
    struct task_queue queue;
    assert_int_equal(task_queue_start(&queue), 0);
    for (int i = 0; i < COUNT; i++) {
        tasks[i] = (struct numbered_task){.task.run = take_turn, .counter = &counter};
        task_queue_post(&queue, &tasks[i].task);
    }
    task_queue_finish(&queue);
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(tasks[i].turn, i + 1);
        assert_false(tasks[i].takes_signals);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(buf_agrees_with_a_plain_array),
        cmocka_unit_test(buf_stays_failed_and_keeps_its_contents),
        cmocka_unit_test(strings_always_end_with_null),
        cmocka_unit_test(split_trims_and_keeps_empty_pieces),
        cmocka_unit_test(env_keeps_order_and_applies_removals),
        cmocka_unit_test(context_amends_an_error_and_setting_resets_it),
        cmocka_unit_test(long_errors_are_cut),
        cmocka_unit_test(integers_are_whole_strings_within_range),
        cmocka_unit_test(booleans_have_several_spellings),
        cmocka_unit_test(sizes_are_read_and_printed_in_powers_of_1024),
        cmocka_unit_test(last_lines_ignore_the_final_newline),
        cmocka_unit_test(utf8_accepts_only_the_shortest_form_of_each_character),
        cmocka_unit_test(suggestions_are_close_or_absent),
        cmocka_unit_test(json_and_xml_hold_any_bytes),
        cmocka_unit_test(hash_matches_the_published_vector_in_pieces),
        cmocka_unit_test(files_are_read_up_to_the_limit),
        cmocka_unit_test(an_early_end_of_input_is_a_reset),
        cmocka_unit_test(folders_are_private_and_removal_does_not_follow_links),
        cmocka_unit_test(tasks_run_in_order_on_a_thread_without_signals),
    };
    return cmocka_run_group_tests_name("base", tests, NULL, NULL);
}
