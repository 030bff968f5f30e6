/* Every process of a job runs these. The sampler, which is compared with Accelerate's elsewhere,
 * says what the loader should give. */
#include <slicerun/slicerun.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

enum { SAMPLES = 37, BATCH = 2, RANKS = 8, STEP = BATCH * RANKS };

static slicerun_accelerator *accelerator;
static int32_t numbers[SAMPLES];

static struct reader {
    int reads;
    bool fails;
} reader;

static void ok(slicerun_error *error)
{
    assert_string_equal(slicerun_error_message(error), "");
}

static void fails(slicerun_error *error, const char *why)
{
    if (!strstr(slicerun_error_message(error), why))
        fail_msg("\"%s\" is not in \"%s\"", why, slicerun_error_message(error));
    slicerun_error_destroy(error);
}

static bool read_triple(void *context, size_t index, void *sample)
{
    struct reader *source = context;
    source->reads++;
    memcpy(sample, (uint8_t[]){(uint8_t)index, 7, (uint8_t)~index}, 3);
    return !source->fails;
}

static const slicerun_column COLUMNS[] = {
    {.shape = {.dtype = SLICERUN_I32}, .samples = numbers},
    {.shape = {SLICERUN_U8, 1, {3}}, .read = read_triple, .context = &reader},
};

static slicerun_sampler_options shuffled(size_t samples, size_t batch_size)
{
    slicerun_sampler_options options = SLICERUN_SAMPLER_DEFAULTS;
    options.sample_count = samples;
    options.batch_size = batch_size;
    options.shuffle = true;
    options.seed = 11;
    return options;
}

static slicerun_loader *create(slicerun_sampler_options options)
{
    reader = (struct reader){0};
    slicerun_loader *loader;
    ok(slicerun_loader_create(accelerator, &options, COLUMNS, 2, &loader));
    return loader;
}

static const slicerun_tensor *const *next(slicerun_loader *loader)
{
    const slicerun_tensor *const *batch;
    ok(slicerun_loader_next(loader, &batch));
    return batch;
}

static void assert_batch(const slicerun_tensor *const *batch, slicerun_sampler *sampler,
                         uint64_t epoch, size_t step)
{
    assert_non_null(batch);
    for (int device = 0; device < slicerun_local_device_count(accelerator); device++) {
        int rank = slicerun_local_device(accelerator, device)->rank;
        size_t indices[STEP];
        int32_t first[BATCH];
        uint8_t second[BATCH][3];
        assert_int_equal(slicerun_sampler_batch(sampler, epoch, step, rank, indices), BATCH);
        ok(slicerun_tensor_read(batch[0], device, first, sizeof first));
        ok(slicerun_tensor_read(batch[1], device, second, sizeof second));
        for (int i = 0; i < BATCH; i++) {
            assert_int_equal(first[i], indices[i]);
            assert_int_equal(second[i][0], indices[i]);
            assert_int_equal(second[i][2], (uint8_t)~indices[i]);
        }
    }
}

static void assert_follows_the_sampler(slicerun_sampler_options options, size_t steps)
{
    slicerun_sampler *sampler;
    ok(slicerun_sampler_create(&options, RANKS, &sampler));
    slicerun_loader *loader = create(options);
    for (uint64_t epoch = 0; epoch < 2; epoch++) {
        assert_int_equal(slicerun_loader_position(loader).epoch, epoch);
        for (size_t step = 0; step < steps; step++)
            assert_batch(next(loader), sampler, epoch, step);
        assert_null(next(loader));
    }
    slicerun_loader_destroy(loader);
    slicerun_sampler_destroy(sampler);
}

TEST(each_device_gets_the_batches_of_its_rank)
{
    assert_follows_the_sampler(shuffled(SAMPLES, BATCH), 3);
    assert_follows_the_sampler(shuffled(32, BATCH), 2);
    assert_follows_the_sampler(shuffled(3, BATCH), 1);
    slicerun_sampler_options options = shuffled(SAMPLES, STEP);
    options.split_batches = true;
    options.shuffle = false;
    assert_follows_the_sampler(options, 3);
    options.drop_last = true;
    options.even_batches = false;
    assert_follows_the_sampler(options, 2);
}

/* Writes the numbers of the next batch, from all ranks. Returns how many. */
static size_t gather_next(slicerun_loader *loader, int32_t *into)
{
    const slicerun_tensor *const *batch = next(loader);
    if (!batch)
        return 0;
    slicerun_tensor *all;
    ok(slicerun_gather_for_metrics(loader, batch[0], &all));
    size_t bytes = slicerun_shape_bytes(slicerun_tensor_shape(all));
    ok(slicerun_tensor_read(all, slicerun_local_device_count(accelerator) - 1, into, bytes));
    slicerun_tensor_destroy(all);
    return bytes / sizeof *into;
}

/* `seen` already has the first `count` of the epoch. */
static void assert_completes_epoch(slicerun_loader *loader, uint64_t epoch, int32_t *seen,
                                   size_t count)
{
    for (size_t more; (more = gather_next(loader, seen + count));)
        count += more;
    assert_int_equal(count, SAMPLES);

    slicerun_sampler_options whole = shuffled(SAMPLES, SAMPLES);
    slicerun_sampler *sampler;
    size_t order[SAMPLES];
    ok(slicerun_sampler_create(&whole, 1, &sampler));
    slicerun_sampler_batch(sampler, epoch, 0, 0, order);
    for (size_t i = 0; i < SAMPLES; i++)
        assert_int_equal(seen[i], order[i]);
    slicerun_sampler_destroy(sampler);
}

TEST(metrics_count_each_sample_once)
{
    int32_t seen[SAMPLES];
    slicerun_loader *loader = create(shuffled(SAMPLES, BATCH));
    assert_completes_epoch(loader, 0, seen, 0);
    assert_completes_epoch(loader, 1, seen, 0);
    slicerun_loader_destroy(loader);
}

TEST(a_position_holds_for_steps_of_another_size)
{
    int32_t seen[SAMPLES];
    slicerun_loader *before = create(shuffled(SAMPLES, 3));
    ok(slicerun_loader_seek(before, (slicerun_position){.epoch = 5, .seed = 11}));
    assert_int_equal(gather_next(before, seen), 24);

    /* The position replaces this seed, and the batch that has been sent ahead. */
    slicerun_sampler_options options = shuffled(SAMPLES, BATCH);
    options.seed = 99;
    slicerun_loader *after = create(options);
    next(after);
    ok(slicerun_loader_seek(after, slicerun_loader_position(before)));
    assert_completes_epoch(after, 5, seen, 24);

    /* One that was taken after the last batch still has the epoch's end to come. */
    assert_non_null(next(before));
    ok(slicerun_loader_seek(after, slicerun_loader_position(before)));
    assert_null(next(after));
    assert_completes_epoch(after, 6, seen, 0);

    fails(slicerun_loader_seek(after, (slicerun_position){.samples = SAMPLES + 1}), "other data");
    assert_int_equal(slicerun_loader_position(after).epoch, 7);
    slicerun_loader_destroy(before);
    slicerun_loader_destroy(after);
}

TEST(it_reads_only_its_own_samples_and_one_batch_ahead)
{
    int own = BATCH * slicerun_local_device_count(accelerator);
    slicerun_loader *loader = create(shuffled(SAMPLES, BATCH));
    assert_int_equal(reader.reads, 0);
    for (int given = 1; given <= 4; given++) {
        if (given == 4)
            assert_null(next(loader));
        assert_non_null(next(loader));
        assert_int_equal(reader.reads, (given + 1) * own);
    }
    slicerun_loader_destroy(loader);
}

TEST(a_failed_read_belongs_to_its_own_batch_and_can_be_tried_again)
{
    int32_t seen[SAMPLES];
    slicerun_loader *loader = create(shuffled(SAMPLES, BATCH));
    size_t count = gather_next(loader, seen);
    reader.fails = true;
    count += gather_next(loader, seen + count);
    for (int attempt = 0; attempt < 2; attempt++) {
        const slicerun_tensor *const *batch;
        fails(slicerun_loader_next(loader, &batch), "column 1: `read` failed for sample");
        assert_null(batch);
        assert_int_equal(slicerun_loader_position(loader).samples, 2 * STEP);
    }
    reader.fails = false;
    assert_completes_epoch(loader, 0, seen, count);

    /* An error that nobody asks for is freed with the loader. */
    reader.fails = true;
    assert_non_null(next(loader));
    slicerun_loader_destroy(loader);
}

static void assert_refused(slicerun_sampler_options options, slicerun_column column,
                           const char *why)
{
    slicerun_loader *loader;
    fails(slicerun_loader_create(accelerator, &options, &column, 1, &loader), why);
    assert_null(loader);
}

TEST(bad_options_and_columns_are_refused)
{
    slicerun_sampler_options good = shuffled(SAMPLES, BATCH);
    slicerun_sampler_options options = good;
    options.even_batches = false;
    assert_refused(options, COLUMNS[0], "set even_batches or drop_last");
    options.drop_last = true;
    options.batch_size = 5;
    assert_refused(options, COLUMNS[0], "a step takes 40 samples and there are 37");
    assert_refused(shuffled(0, BATCH), COLUMNS[0], "set sample_count");
    assert_refused(shuffled(SAMPLES, 0), COLUMNS[0], "at least 1");
    assert_refused(shuffled(SAMPLES, (size_t)1 << 50), COLUMNS[0], "too large");

    slicerun_column column = {.shape = {.dtype = SLICERUN_I32}};
    assert_refused(good, column, "column 0: it needs `samples` or `read`");
    column = (slicerun_column){.samples = numbers};
    assert_refused(good, column, "no known dtype");
    column.shape = (slicerun_shape){SLICERUN_U8, 8, {1, 1, 1, 1, 1, 1, 1, 1}};
    assert_refused(good, column, "7 axes at most");
    column.shape = (slicerun_shape){SLICERUN_U8, 1, {0}};
    assert_refused(good, column, "holds nothing");
    column.shape.sizes[0] = INT64_C(1) << 44;
    assert_refused(shuffled(1 << 20, 1), column, "no memory holds");

    slicerun_loader *loader;
    fails(slicerun_loader_create(accelerator, &good, COLUMNS, 0, &loader), "at least one column");
}

TEST(metrics_need_a_row_for_each_sample_of_a_current_batch)
{
    slicerun_loader *loader = create(shuffled(3, BATCH));
    slicerun_tensor *three;
    slicerun_tensor *all;
    ok(slicerun_tensor_create(accelerator, &(slicerun_shape){SLICERUN_I32, 1, {3}}, numbers,
                              3 * sizeof *numbers, &three));
    fails(slicerun_gather_for_metrics(loader, three, &all), "no current batch");
    const slicerun_tensor *const *batch = next(loader);
    fails(slicerun_gather_for_metrics(loader, three, &all), "each of the batch's 2 sample(s)");
    ok(slicerun_gather_for_metrics(loader, batch[1], &all));
    assert_int_equal(slicerun_tensor_shape(all)->sizes[0], 3);
    assert_int_equal(slicerun_tensor_shape(all)->sizes[1], 3);
    ok(slicerun_tensor_wait(all));
    slicerun_tensor_destroy(all);
    assert_null(next(loader));
    fails(slicerun_gather_for_metrics(loader, three, &all), "no current batch");
    slicerun_tensor_destroy(three);
    slicerun_loader_destroy(loader);
}

int main(void)
{
    for (int i = 0; i < SAMPLES; i++)
        numbers[i] = i;
    slicerun_error *error = slicerun_accelerator_create(NULL, &accelerator);
    if (error) {
        fprintf(stderr, "%s\n", slicerun_error_message(error));
        slicerun_error_destroy(error);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_device_gets_the_batches_of_its_rank),
        cmocka_unit_test(metrics_count_each_sample_once),
        cmocka_unit_test(a_position_holds_for_steps_of_another_size),
        cmocka_unit_test(it_reads_only_its_own_samples_and_one_batch_ahead),
        cmocka_unit_test(a_failed_read_belongs_to_its_own_batch_and_can_be_tried_again),
        cmocka_unit_test(bad_options_and_columns_are_refused),
        cmocka_unit_test(metrics_need_a_row_for_each_sample_of_a_current_batch),
    };
    int failed = cmocka_run_group_tests_name("loader", tests, NULL, NULL);
    if (!failed)
        printf("passed on %d device(s)\n", slicerun_local_device_count(accelerator));
    slicerun_accelerator_destroy(accelerator);
    return failed;
}
