#include "support.h"

#include "explain/stall.h"

#include <string.h>

#define LIBRARY "/env/lib/python3.11/site-packages/"
#define FRAME(file, line, function) "  File \"" file "\", line " #line " in " function "\n"
#define THREAD(id) "Thread 0x" #id " (most recent call first):\n"

#define AT_STEP FRAME(LIBRARY "torch_xla/torch_xla.py", 87, "sync") FRAME("train.py", 30, "main")
#define AT_SAVE FRAME(LIBRARY "torch_xla/torch_xla.py", 87, "sync") FRAME("train.py", 50, "main")
#define AT_DATA FRAME("/usr/lib/python3.11/queue.py", 171, "get") FRAME("train.py", 20, "main")
#define AT_JOIN FRAME(LIBRARY "torch_xla/_internal/pjrt.py", 121, "initialize_multiprocess")
#define AT_EXIT FRAME(LIBRARY "torch_xla/__init__.py", 200, "_prepare_to_exit")

static struct stacks parse(const char *text)
{
    struct stacks stacks = {0};
    stacks_parse(test_arena, text, 0, (struct stack){.rank = NO_RANK, .pid = 7}, &stacks);
    return stacks;
}

/* Two ranks on each worker. */
static struct member *members_at(struct strings places)
{
    struct member *members = arena_array(test_arena, places.count, sizeof *members);
    for (int i = 0; i < (int)places.count; i++) {
        const char *dump = arena_printf(test_arena, THREAD(1) "%s", places.items[i]);
        members[i] = (struct member){i / 2, i % 2, .stack = parse(dump).items[0]};
        members[i].stack.rank = strstr(dump, "initialize") || !*places.items[i] ? NO_RANK : i;
    }
    return members;
}

TEST(our_own_frames_are_left_out)
{
    const char *dump = THREAD(1) FRAME("/opt/python/slicerun/_repairs/saving.py", 9, "save")
        FRAME("train.py", 50, "main") FRAME("/opt/python/slicerun/_task/script.py", 20, "run");
    struct stack stack = parse(dump).items[0];
    assert_int_equal(stack.depth, 1);
    assert_string_equal(stack.frames[0].file, "train.py");
}

TEST(the_verdict_names_who_waits_for_whom)
{
    const struct {
        struct strings places;
        const char *verdict;
    } cases[] = {
        {STRINGS(AT_SAVE, AT_STEP, AT_STEP, AT_STEP),
         "rank 0 (worker 0) waits in another call than ranks 1-3 (workers 0-1)"},
        {STRINGS(AT_STEP, AT_STEP, AT_STEP, AT_EXIT),
         "ranks 0-2 (workers 0-1) wait for rank 3 (worker 1), which has finished the script"},
        {STRINGS(AT_STEP, AT_DATA, AT_SAVE, AT_STEP),
         "ranks 0,2-3 (workers 0-1) wait for rank 1 (worker 0), which is somewhere else"},
        {STRINGS(AT_JOIN, AT_JOIN, "", ""), "worker 0 waits for worker 1, which has not joined"},
        {STRINGS(AT_JOIN, AT_JOIN, AT_JOIN, ""),
         "processes w0.0, w0.1, w1.0 wait for process w1.1, which has not joined"},
        {STRINGS(AT_DATA, AT_DATA), "ranks 0-1 (worker 0) are idle"},
        {STRINGS(AT_EXIT, AT_DATA), "rank 1 (worker 0) is idle"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct strings places = cases[i].places;
        assert_string_equal(
            stall_explain(test_arena, members_at(places), places.count, NULL).verdict,
            cases[i].verdict);
    }
}

TEST(the_tracer_finds_a_rank_behind_the_others_at_the_same_line)
{
    struct member *members = members_at(STRINGS(AT_STEP, AT_STEP, AT_STEP, AT_STEP));
    assert_contains(stall_explain(test_arena, members, 4, NULL).hint, "--trace");
    const struct trace_counts usual = {.launches = 41, .finished = 40};
    const struct trace_counts behind = {.launches = 40, .finished = 39};
    for (int i = 0; i < 4; i++)
        members[i].trace = i == 2 ? &behind : &usual;
    struct stall stall = stall_explain(test_arena, members, 4, NULL);
    assert_contains(stall.verdict, "rank 2 (worker 1) waits in another call");
    assert_contains(stall.places.items[0], "39 of 40 launches");
}

TEST(hosts_of_other_launchers_are_suspected_when_nobody_here_is_missing)
{
    struct member *members = members_at(STRINGS(AT_JOIN, AT_JOIN));
    assert_contains(stall_explain(test_arena, members, 2, "workers 1-3").hint, "workers 1-3");
}

TEST(each_rank_gets_its_own_thread)
{
    struct stacks stacks = parse("rank 4 0xa\nrank 5 0xb\nrank 6 0xc\nrank 5 0\n" THREAD(f)
                                     AT_DATA THREAD(b) AT_SAVE THREAD(a) AT_STEP);
    assert_int_equal(stacks.count, 3);
    assert_int_equal(stacks.items[0].rank, 4);
    assert_int_equal(stack_own_frame(&stacks.items[0])->line, 30);
    assert_false(stacks.items[0].has_finished);
    assert_true(stacks.items[1].has_finished && stacks.items[2].has_finished);
}

TEST(a_damaged_dump_is_survived)
{
    struct rng rng = {5};
    const char *whole = "rank 1 0xa\n" THREAD(b) AT_DATA AT_JOIN THREAD(a) AT_STEP AT_EXIT;
    for (int round = 0; round < 3000; round++) {
        char *text = arena_strndup(test_arena, whole, 1 + rng_below(&rng, strlen(whole)));
        for (int edit = 0; edit < 4; edit++)
            text[rng_below(&rng, strlen(text))] = "\"\n /9-<"[rng_below(&rng, 7)];
        struct stacks stacks = parse(text);
        stacks_keep_ranks(&stacks);
        struct member member = {.stack = stacks.items[0]};
        assert_non_null(stall_explain(test_arena, &member, 1, NULL).verdict);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(our_own_frames_are_left_out),
        cmocka_unit_test(the_verdict_names_who_waits_for_whom),
        cmocka_unit_test(the_tracer_finds_a_rank_behind_the_others_at_the_same_line),
        cmocka_unit_test(hosts_of_other_launchers_are_suspected_when_nobody_here_is_missing),
        cmocka_unit_test(each_rank_gets_its_own_thread),
        cmocka_unit_test(a_damaged_dump_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
