#include "library/sampler.h"

#include <stdlib.h>

/* So that no sum of places overflows, nor the size of an order in bytes. */
#define MAX_SAMPLES (SIZE_MAX / 16)

enum { FIRST_OPTIONS_SIZE = offsetof(slicerun_sampler_options, drop_last) + sizeof(bool) };

static slicerun_error *size_steps(slicerun_sampler *sampler)
{
    const slicerun_sampler_options *options = &sampler->options;
    if (sampler->rank_count < 1)
        return errors_invalid("a sampler needs at least 1 rank, not %d", sampler->rank_count);
    size_t ranks = (size_t)sampler->rank_count;
    if (options->sample_count > MAX_SAMPLES) {
        return errors_invalid("sample_count is %zu, and the limit is %zu", options->sample_count,
                              MAX_SAMPLES);
    }
    if (options->batch_size == 0)
        return errors_invalid("batch_size must be at least 1");
    if (options->split_batches && options->batch_size % ranks != 0) {
        return errors_invalid("with split_batches, batch_size must be a multiple of the %zu ranks, "
                              "which %zu is not",
                              ranks, options->batch_size);
    }
    sampler->rank_size = options->batch_size / (options->split_batches ? ranks : 1);
    if (sampler->rank_size > MAX_SAMPLES / ranks) {
        return errors_invalid("batch_size is %zu, and the limit for all ranks together is %zu",
                              options->batch_size, MAX_SAMPLES);
    }
    sampler->step_size = sampler->rank_size * ranks;
    return NULL;
}

slicerun_error *slicerun_sampler_create(const slicerun_sampler_options *options, int rank_count,
                                        slicerun_sampler **sampler)
{
    REQUIRE(sampler);
    *sampler = NULL;
    REQUIRE(options);
    slicerun_sampler made = {.options = SLICERUN_SAMPLER_DEFAULTS, .rank_count = rank_count};
    TRY(errors_take_options(&made.options, FIRST_OPTIONS_SIZE, options));
    TRY(size_steps(&made));
    if (made.options.shuffle && made.options.sample_count > 0) {
        made.order = malloc(made.options.sample_count * sizeof *made.order);
        if (!made.order)
            return errors_no_memory();
    }
    *sampler = malloc(sizeof made);
    if (!*sampler) {
        free(made.order);
        return errors_no_memory();
    }
    **sampler = made;
    return NULL;
}

void slicerun_sampler_destroy(slicerun_sampler *sampler)
{
    if (sampler)
        free(sampler->order);
    free(sampler);
}

bool sampler_has_step(const slicerun_sampler *sampler, size_t done)
{
    size_t needed = sampler->options.drop_last ? sampler->step_size : 1;
    return done + needed <= sampler->options.sample_count;
}

size_t sampler_index(slicerun_sampler *sampler, uint64_t epoch, size_t place)
{
    place %= sampler->options.sample_count;
    if (!sampler->order)
        return place;
    uint64_t seed = sampler->options.seed + epoch;
    if (!sampler->is_drawn || sampler->drawn_seed != seed) {
        shuffle_indices(seed, sampler->order, sampler->options.sample_count);
        sampler->is_drawn = true;
        sampler->drawn_seed = seed;
    }
    return sampler->order[place];
}

size_t slicerun_sampler_batch_count(const slicerun_sampler *sampler, int rank)
{
    if (!sampler || rank < 0 || rank >= sampler->rank_count)
        return 0;
    const slicerun_sampler_options *options = &sampler->options;
    size_t left_over = options->drop_last ? 0 : options->sample_count % sampler->step_size;
    size_t for_lower_ranks = options->even_batches ? 0 : (size_t)rank * sampler->rank_size;
    return options->sample_count / sampler->step_size + (left_over > for_lower_ranks);
}

size_t slicerun_sampler_batch(slicerun_sampler *sampler, uint64_t epoch, size_t step, int rank,
                              size_t *indices)
{
    if (!sampler || !indices || step >= slicerun_sampler_batch_count(sampler, rank))
        return 0;
    size_t first = step * sampler->step_size + (size_t)rank * sampler->rank_size;
    size_t count = sampler->rank_size;
    if (!sampler->options.even_batches && first + count > sampler->options.sample_count)
        count = sampler->options.sample_count - first;
    for (size_t i = 0; i < count; i++)
        indices[i] = sampler_index(sampler, epoch, first + i);
    return count;
}
