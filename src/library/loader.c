/* Keeps two batches on the devices: the one that the user has, and the one after it. */
#include "library/sampler.h"
#include "library/tensor.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct column {
    slicerun_column source;
    slicerun_shape batch_shape;
};

struct slicerun_loader {
    slicerun_accelerator *accelerator;
    slicerun_sampler *sampler;
    struct column *columns;
    size_t column_count;
    char *staging; /* this process's part of a batch, one column at a time */

    uint64_t epoch;
    size_t done; /* samples of the epoch, up to the end of the current batch */

    slicerun_tensor **current;
    size_t current_samples; /* on all ranks, without those that fill it; 0 if there is no batch */

    slicerun_tensor **ahead;     /* all NULL unless the next batch has been sent */
    slicerun_error *ahead_error; /* kept for the call that asks for that batch */
};

static void release_batch(const slicerun_loader *loader, slicerun_tensor **batch)
{
    for (size_t i = 0; i < loader->column_count; i++)
        tensor_release(&batch[i]);
}

static void forget_ahead(slicerun_loader *loader)
{
    release_batch(loader, loader->ahead);
    slicerun_error_destroy(loader->ahead_error);
    loader->ahead_error = NULL;
}

void slicerun_loader_destroy(slicerun_loader *loader)
{
    if (!loader)
        return;
    release_batch(loader, loader->current);
    forget_ahead(loader);
    free((void *)loader->current);
    free((void *)loader->ahead);
    free(loader->columns);
    free(loader->staging);
    slicerun_sampler_destroy(loader->sampler);
    slicerun_accelerator_destroy(loader->accelerator);
    free(loader);
}

static slicerun_error *check_steps(const slicerun_sampler *sampler)
{
    const slicerun_sampler_options *options = &sampler->options;
    if (!options->even_batches && !options->drop_last)
        return errors_invalid("a loader's batches have one shape; set even_batches or drop_last");
    if (options->sample_count == 0)
        return errors_invalid("a loader needs samples; set sample_count");
    if (!sampler_has_step(sampler, 0)) {
        return errors_invalid("drop_last leaves no batch, since a step takes %zu samples and there "
                              "are %zu; lower batch_size",
                              sampler->step_size, options->sample_count);
    }
    return NULL;
}

static slicerun_error *take_column(struct column *column, const slicerun_column *source,
                                   const slicerun_sampler *sampler)
{
    const slicerun_shape *sample = &source->shape;
    TRY(shapes_check(sample));
    if (sample->axes == SLICERUN_MAX_AXES)
        return errors_invalid("a sample may have 7 axes at most, since the batch takes one");
    if (!source->samples && !source->read)
        return errors_invalid("it needs `samples` or `read`");
    size_t bytes = slicerun_shape_bytes(sample);
    if (bytes == 0)
        return errors_invalid("a %s holds nothing", shapes_text(sample).text);
    if (source->samples && sampler->options.sample_count > PTRDIFF_MAX / bytes) {
        return errors_invalid("no memory holds %zu samples of %zu bytes; check sample_count",
                              sampler->options.sample_count, bytes);
    }
    *column = (struct column){*source, {sample->dtype, sample->axes + 1, {0}}};
    column->batch_shape.sizes[0] = (int64_t)sampler->rank_size;
    memcpy(column->batch_shape.sizes + 1, sample->sizes, (size_t)sample->axes * sizeof(int64_t));
    return errors_context(shapes_check(&column->batch_shape), "a batch of %zu", sampler->rank_size);
}

static slicerun_error *take_columns(slicerun_loader *loader, const slicerun_column *columns,
                                    size_t count)
{
    if (count == 0)
        return errors_invalid("a loader needs at least one column");
    loader->columns = calloc(count, sizeof *loader->columns);
    loader->current = (slicerun_tensor **)calloc(count, sizeof *loader->current);
    loader->ahead = (slicerun_tensor **)calloc(count, sizeof *loader->ahead);
    if (!loader->columns || !loader->current || !loader->ahead)
        return errors_no_memory();
    loader->column_count = count;

    size_t largest = 1;
    for (size_t i = 0; i < count; i++) {
        struct column *column = &loader->columns[i];
        TRY(errors_context(take_column(column, &columns[i], loader->sampler), "column %zu", i));
        size_t bytes = slicerun_shape_bytes(&column->batch_shape);
        largest = bytes > largest ? bytes : largest;
    }
    loader->staging = calloc((size_t)loader->accelerator->local_count, largest);
    return loader->staging ? NULL : errors_no_memory();
}

static slicerun_error *set_up(slicerun_loader *loader, const slicerun_sampler_options *options,
                              const slicerun_column *columns, size_t column_count)
{
    TRY(slicerun_sampler_create(options, loader->accelerator->device_count, &loader->sampler));
    TRY(check_steps(loader->sampler));
    return take_columns(loader, columns, column_count);
}

slicerun_error *slicerun_loader_create(slicerun_accelerator *accelerator,
                                       const slicerun_sampler_options *options,
                                       const slicerun_column *columns, size_t column_count,
                                       slicerun_loader **loader)
{
    REQUIRE(loader);
    *loader = NULL;
    REQUIRE(accelerator);
    REQUIRE(options);
    REQUIRE(columns);
    slicerun_loader *made = calloc(1, sizeof *made);
    if (!made)
        return errors_no_memory();
    made->accelerator = accelerator_retain(accelerator);
    slicerun_error *error = set_up(made, options, columns, column_count);
    if (error)
        slicerun_loader_destroy(made);
    else
        *loader = made;
    return error;
}

/* This process's ranks are consecutive, and so are their places in the epoch. */
static slicerun_error *send_column(slicerun_loader *loader, const struct column *column,
                                   uint64_t epoch, size_t done, slicerun_tensor **tensor)
{
    slicerun_accelerator *accelerator = loader->accelerator;
    const slicerun_column *source = &column->source;
    size_t first = done + (size_t)accelerator->local[0].facts.rank * loader->sampler->rank_size;
    size_t count = (size_t)accelerator->local_count * loader->sampler->rank_size;
    size_t bytes = slicerun_shape_bytes(&source->shape);
    for (size_t i = 0; i < count; i++) {
        size_t index = sampler_index(loader->sampler, epoch, first + i);
        char *sample = loader->staging + i * bytes;
        if (source->samples)
            memcpy(sample, (const char *)source->samples + index * bytes, bytes);
        else if (!source->read(source->context, index, sample))
            return errors_create(SLICERUN_FAILED, "`read` failed for sample %zu", index);
    }
    return slicerun_tensor_create(accelerator, &column->batch_shape, loader->staging, count * bytes,
                                  tensor);
}

/* The batch after an epoch's last is the first of the next epoch. */
static slicerun_error *send_ahead(slicerun_loader *loader)
{
    bool in_this_epoch = sampler_has_step(loader->sampler, loader->done);
    uint64_t epoch = in_this_epoch ? loader->epoch : loader->epoch + 1;
    size_t done = in_this_epoch ? loader->done : 0;
    for (size_t i = 0; i < loader->column_count; i++) {
        slicerun_error *error =
            send_column(loader, &loader->columns[i], epoch, done, &loader->ahead[i]);
        if (error) {
            release_batch(loader, loader->ahead);
            return errors_context(error, "column %zu", i);
        }
    }
    return NULL;
}

/* Makes the batch ahead the current one. After a failure, the next call tries that batch again. */
static slicerun_error *advance(slicerun_loader *loader)
{
    slicerun_error *error = loader->ahead_error;
    loader->ahead_error = NULL;
    TRY(error);
    if (!loader->ahead[0])
        TRY(send_ahead(loader));
    slicerun_tensor **emptied = loader->current;
    loader->current = loader->ahead;
    loader->ahead = emptied;

    const slicerun_sampler *sampler = loader->sampler;
    size_t left = sampler->options.sample_count - loader->done;
    loader->current_samples = left < sampler->step_size ? left : sampler->step_size;
    loader->done += loader->current_samples;
    return NULL;
}

slicerun_error *slicerun_loader_next(slicerun_loader *loader, const slicerun_tensor *const **batch)
{
    REQUIRE(batch);
    *batch = NULL;
    REQUIRE(loader);
    release_batch(loader, loader->current);
    loader->current_samples = 0;
    if (!sampler_has_step(loader->sampler, loader->done)) {
        loader->epoch++;
        loader->done = 0;
        return NULL;
    }
    TRY(advance(loader));
    loader->ahead_error = send_ahead(loader);
    *batch = (const slicerun_tensor *const *)loader->current;
    return NULL;
}

slicerun_position slicerun_loader_position(const slicerun_loader *loader)
{
    if (!loader)
        return (slicerun_position){0};
    return (slicerun_position){loader->epoch, loader->done, loader->sampler->options.seed};
}

slicerun_error *slicerun_loader_seek(slicerun_loader *loader, slicerun_position position)
{
    REQUIRE(loader);
    if (position.samples > loader->sampler->options.sample_count) {
        return errors_invalid("the position is after sample %" PRIu64 ", but the loader has only "
                              "%zu; it was taken on other data",
                              position.samples, loader->sampler->options.sample_count);
    }
    forget_ahead(loader);
    loader->epoch = position.epoch;
    loader->done = position.samples;
    loader->sampler->options.seed = position.seed;
    return NULL;
}

slicerun_error *slicerun_gather_for_metrics(const slicerun_loader *loader,
                                            const slicerun_tensor *tensor, slicerun_tensor **result)
{
    REQUIRE(result);
    *result = NULL;
    REQUIRE(loader);
    REQUIRE(tensor);
    if (tensor->accelerator != loader->accelerator)
        return errors_invalid("the tensor and the loader belong to different accelerators");
    if (loader->current_samples == 0)
        return errors_invalid("the loader has no current batch; call slicerun_loader_next first");
    size_t rows = loader->sampler->rank_size;
    if (tensor->shape.axes == 0 || tensor->shape.sizes[0] != (int64_t)rows) {
        return errors_invalid("a %s does not have a row for each of the batch's %zu sample(s)",
                              shapes_text(&tensor->shape).text, rows);
    }
    return collectives_gather_first(tensor, (int64_t)loader->current_samples, result);
}
