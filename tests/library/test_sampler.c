/* test_sampler.py compares the sampler with Accelerate; this is for the sanitizers. */
#include "support.h"

#include "slicerun/slicerun.h"

#include <stdlib.h>

static slicerun_sampler_options options_for(size_t samples, size_t batch_size)
{
    slicerun_sampler_options options = SLICERUN_SAMPLER_DEFAULTS;
    options.sample_count = samples;
    options.batch_size = batch_size;
    return options;
}

static slicerun_sampler *create(slicerun_sampler_options options, int ranks)
{
    slicerun_sampler *sampler;
    assert_null(slicerun_sampler_create(&options, ranks, &sampler));
    return sampler;
}

static void assert_refused(slicerun_sampler_options options, int ranks, const char *why)
{
    slicerun_sampler *sampler = (slicerun_sampler *)&options;
    slicerun_error *error = slicerun_sampler_create(&options, ranks, &sampler);
    assert_int_equal(slicerun_error_code(error), SLICERUN_INVALID_ARGUMENT);
    assert_contains(slicerun_error_message(error), why);
    assert_null(sampler);
    slicerun_error_destroy(error);
}

/* Returns how many samples were given out, and checks that none came twice before all had come. */
static size_t run_epoch(slicerun_sampler_options options, int ranks, uint64_t epoch)
{
    slicerun_sampler *sampler = create(options, ranks);
    size_t *indices = malloc(options.batch_size * sizeof *indices);
    size_t times[100] = {0};
    size_t given = 0;
    for (size_t step = 0; step <= slicerun_sampler_batch_count(sampler, 0); step++) {
        for (int rank = 0; rank < ranks; rank++) {
            size_t count = slicerun_sampler_batch(sampler, epoch, step, rank, indices);
            assert_int_equal(count > 0, step < slicerun_sampler_batch_count(sampler, rank));
            for (size_t i = 0; i < count; i++, given++) {
                assert_true(indices[i] < options.sample_count);
                assert_int_equal(times[indices[i]]++, given / options.sample_count);
            }
        }
    }
    free(indices);
    slicerun_sampler_destroy(sampler);
    return given;
}

TEST(an_epoch_gives_each_sample_once_before_it_fills_its_last_step)
{
    struct rng rng = {7};
    for (int round = 0; round < 3000; round++) {
        size_t samples = rng_below(&rng, 100);
        size_t size = 1 + rng_below(&rng, 7);
        size_t ranks = 1 + rng_below(&rng, 9);
        size_t step = size * ranks;
        bool split = rng_below(&rng, 2);
        slicerun_sampler_options options = options_for(samples, split ? step : size);
        options.split_batches = split;
        options.shuffle = rng_below(&rng, 2);
        options.even_batches = rng_below(&rng, 2);
        options.drop_last = rng_below(&rng, 2);
        options.seed = rng_next(&rng);

        size_t expected = samples;
        if (options.drop_last)
            expected = samples / step * step;
        else if (options.even_batches)
            expected = (samples + step - 1) / step * step;
        assert_int_equal(run_epoch(options, (int)ranks, rng_next(&rng)), expected);
    }
}

TEST(epochs_may_be_visited_in_any_order)
{
    slicerun_sampler_options options = options_for(50, 50);
    options.shuffle = true;
    slicerun_sampler *sampler = create(options, 1);
    size_t orders[3][50];
    for (size_t visit = 0; visit < 3; visit++)
        assert_int_equal(slicerun_sampler_batch(sampler, visit % 2, 0, 0, orders[visit]), 50);
    assert_memory_not_equal(orders[0], orders[1], sizeof orders[0]);
    assert_memory_equal(orders[0], orders[2], sizeof orders[0]);
    slicerun_sampler_destroy(sampler);
}

TEST(there_is_no_batch_outside_the_ranks_and_steps)
{
    slicerun_sampler *sampler = create(options_for(SIZE_MAX / 16, 2), 4);
    size_t last = slicerun_sampler_batch_count(sampler, 3) - 1;
    size_t indices[2];
    assert_int_equal(slicerun_sampler_batch(sampler, 0, last, 3, indices), 2);
    assert_int_equal(indices[0], SIZE_MAX / 16 - 1);
    assert_int_equal(indices[1], 0);
    assert_int_equal(slicerun_sampler_batch(sampler, 0, SIZE_MAX, 0, indices), 0);
    assert_int_equal(slicerun_sampler_batch(sampler, 0, 0, -1, indices), 0);
    assert_int_equal(slicerun_sampler_batch(sampler, 0, 0, 4, indices), 0);
    assert_int_equal(slicerun_sampler_batch(sampler, 0, 0, 0, NULL), 0);
    assert_int_equal(slicerun_sampler_batch(NULL, 0, 0, 0, indices), 0);
    slicerun_sampler_destroy(sampler);
    slicerun_sampler_destroy(NULL);
}

TEST(bad_options_are_refused)
{
    assert_refused(options_for(10, 0), 2, "batch_size must be at least 1");
    assert_refused(options_for(10, 2), 0, "at least 1 rank");
    assert_refused(options_for(10, 2), -8, "at least 1 rank");
    assert_refused(options_for(SIZE_MAX, 2), 2, "sample_count is");
    assert_refused(options_for(10, SIZE_MAX / 2 + 2), 2, "for all ranks together");
    assert_refused((slicerun_sampler_options){.sample_count = 10, .batch_size = 2}, 2, "_DEFAULTS");
    slicerun_sampler_options split = options_for(10, 6);
    split.split_batches = true;
    assert_refused(split, 4, "a multiple of the 4 ranks");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_gives_each_sample_once_before_it_fills_its_last_step),
        cmocka_unit_test(epochs_may_be_visited_in_any_order),
        cmocka_unit_test(there_is_no_batch_outside_the_ranks_and_steps),
        cmocka_unit_test(bad_options_are_refused),
    };
    return cmocka_run_group_tests_name("sampler", tests, NULL, NULL);
}
