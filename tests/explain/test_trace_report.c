/* What is made of a trace: the advice, the table and the timeline. */
#include "support.h"

#include "explain/trace_advice.h"
#include "supervisor/timeline.h"
#include "wire/trace_frames.h"

#include <json-c/json.h>
#include <string.h>

static struct traced_ranks pod(int count, struct trace_loop (*loop_of)(int rank))
{
    struct traced_ranks ranks = {0};
    for (int rank = 0; rank < count; rank++) {
        struct trace_counts *counts = arena_array(test_arena, 1, sizeof *counts);
        *counts = (struct trace_counts){
            .devices = 4, .process_index = (uint64_t)rank, .loops = {loop_of(rank)}};
        traced_ranks_add(test_arena, &ranks, counts, -1);
    }
    return ranks;
}

static size_t count_lines(const char *text)
{
    return strings_split(test_arena, text, '\n').count - 1;
}

TEST(symptoms_need_more_than_warm_up)
{
    const struct {
        struct trace_loop loop;
        unsigned symptoms;
    } cases[] = {
        {{.steps = 0}, 0},
        {{.steps = 9, .waited_steps = 8, .compiled_steps = 9, .last_compiled_step = 9}, 0},
        {{.steps = 10, .waited_steps = 9}, SYMPTOM_WAITS},
        {{.steps = 100, .waited_steps = 49}, SYMPTOM_WAITS},
        {{.steps = 100, .waited_steps = 33}, 0},
        {{.steps = 100, .compiled_steps = 6, .last_compiled_step = 100}, 0},
        {{.steps = 100, .compiled_steps = 7, .last_compiled_step = 51}, SYMPTOM_RECOMPILES},
        {{.steps = 900, .compiled_steps = 16, .last_compiled_step = 60}, 0}, /* a few buckets */
        {{.steps = 900, .compiled_steps = 90, .last_compiled_step = 300}, SYMPTOM_RECOMPILES},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct traced_rank rank = {0, &(struct trace_counts){0}, &cases[i].loop};
        assert_int_equal(trace_symptoms(&rank), cases[i].symptoms);
    }
}

static struct trace_loop one_is_behind(int rank)
{
    return (struct trace_loop){.steps = rank == 700 ? 99 : 100};
}

static struct trace_loop all_differ(int rank)
{
    return (struct trace_loop){.steps = 100 + (uint64_t)rank, .waited_steps = rank % 2 ? 0 : 1200};
}

TEST(the_table_of_a_pod_is_short)
{
    const char *table = trace_table(test_arena, pod(1024, one_is_behind));
    assert_int_equal(count_lines(table), 3);
    assert_contains(table, "\n    0-699,701-1023    100 ");
    assert_contains(table, "\n    700                99 ");

    table = trace_table(test_arena, pod(1024, all_differ));
    assert_int_equal(count_lines(table), 3);
    assert_contains(table, "1,3,5,7,9,11,13,15,... (512)  101-1123");
    assert_int_equal(trace_advise(test_arena, pod(1024, all_differ)).count, 1);
}

TEST(counts_that_a_process_has_written_over_are_survived)
{
    struct rng rng = {5};
    struct traced_ranks ranks = {0};
    for (int i = 0; i < 40; i++) {
        const struct trace_slot *slot = (const void *)rng_bytes(&rng, sizeof *slot);
        SCOPED_BUF sent = {0};
        struct trace_counts read = trace_slot_read(slot, rng_next(&rng));
        trace_put_counts(&sent, &read);
        struct trace_counts *counts = arena_array(test_arena, 1, sizeof *counts);
        *counts = trace_take_counts(&(struct frame){.next = sent.data, .left = sent.size});
        assert_memory_equal(counts, &read, sizeof read);
        traced_ranks_add(test_arena, &ranks, counts, -1);
    }
    assert_in_range(count_lines(trace_table(test_arena, ranks)), 2, 1 + TRACE_TABLE_MAX_ROWS);
    assert_in_range(trace_advise(test_arena, ranks).count, 1, 4);
}

TEST(a_full_timeline_keeps_its_start_and_its_end)
{
    struct timeline timeline = {.capacity = 5};
    for (uint64_t i = 0; i < 100; i++) /* each is launched before the last has ended */
        timeline_add(&timeline, 0,
                     (struct trace_span){1000 * i, 1000 * i + 1500, i, .kind = TRACE_RUN});
    SCOPED_BUF text = {0};
    buf_puts(&text, "[0");
    timeline_write(&timeline, 0, 7, 1, "a \"name\"", &text);
    buf_puts(&text, "]");
    json_object *events = json_tokener_parse(buf_text(&text));
    assert_int_equal(json_object_array_length(events), 1 + 2 + 5);
    assert_int_equal(timeline_dropped(&timeline), 95);
    assert_contains(text.data, "\"ts\":1.507,\"dur\":1.000,\"name\":\"program 1\"");
    assert_contains(text.data, "\"ts\":97.007,\"dur\":1.500,\"name\":\"program 97\"");
    assert_contains(text.data, "\"ts\":99.507,\"dur\":1.000,\"name\":\"program 99\"}]");
    json_object_put(events);
    timeline_free(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symptoms_need_more_than_warm_up),
        cmocka_unit_test(the_table_of_a_pod_is_short),
        cmocka_unit_test(counts_that_a_process_has_written_over_are_survived),
        cmocka_unit_test(a_full_timeline_keeps_its_start_and_its_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
