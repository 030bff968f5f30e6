#include "support.h"

#include "view/status.h"

#include <string.h>

/* Counts come once a second, and are looked at four times as often. */
static void run_at(struct pace *pace, double per_second, uint64_t steps, uint64_t from_s,
                   uint64_t to_s)
{
    for (uint64_t tick = 4 * from_s; tick < 4 * to_s; tick++) {
        uint64_t second = tick / 4;
        pace_update(pace, steps + (uint64_t)(per_second * (double)(second - from_s)),
                    second * 1000);
    }
}

TEST(fast_and_slow_steps_both_get_their_rate)
{
    const double rates[] = {0.03, 0.4, 0.7, 12.5, 900};
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        struct pace pace = {0};
        run_at(&pace, rates[i], 0, 1, 600);
        assert_true(pace.per_second > 0.85 * rates[i] && pace.per_second < 1.15 * rates[i]);
    }
}

TEST(a_pause_has_no_rate_and_does_not_lower_the_next)
{
    struct pace pace = {0};
    run_at(&pace, 10, 0, 1, 20);
    run_at(&pace, 0, 180, 20, 60);
    assert_true(pace.per_second <= 0);
    run_at(&pace, 10, 180, 60, 63);
    assert_true(pace.per_second > 9.9 && pace.per_second < 10.1);
}

TEST(a_large_pod_fits_any_width_with_trouble_first)
{
    struct host_status hosts[256];
    for (int i = 0; i < 256; i++)
        hosts[i] =
            (struct host_status){.worker = i, .state = i % 2 ? HOST_RUNNING : HOST_COMPILING};
    hosts[200].state = HOST_LOST;
    struct status status = {.elapsed_ms = 3723000, .hosts = hosts, .count = 256};
    assert_contains(status_line(test_arena, &status),
                    "after 1:02:03; worker 200: lost; 127 workers");
    for (size_t columns = 1; columns < 100; columns++) {
        struct strings rows = status_rows(test_arena, &status, columns, false);
        assert_int_equal(rows.count, 4);
        for (size_t i = 0; i < rows.count; i++)
            assert_true(strlen(rows.items[i]) <= columns);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fast_and_slow_steps_both_get_their_rate),
        cmocka_unit_test(a_pause_has_no_rate_and_does_not_lower_the_next),
        cmocka_unit_test(a_large_pod_fits_any_width_with_trouble_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
