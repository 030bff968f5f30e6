/* Arrays whose sizes are known only up to a bound. The executor holds each as bytes: the padded
 * array, and then an int32 for each axis. See python/slicerun/_executor/bounded.py. */
#include "virtual/plugin/table.h"

#include "pjrt/failure.h"
#include "virtual/plugin/buffer.h"
#include "virtual/plugin/event.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* The lists that PJRT hands out, which must last as long as their buffer. */
struct extent {
    size_t axes[ARRAY_MAX_RANK];
    size_t axis_count;
    int64_t sizes[ARRAY_MAX_RANK];
    bool has_sizes;
};

static pthread_mutex_t extent_lock = PTHREAD_MUTEX_INITIALIZER;
static PJRT_Error *(*read_static)(PJRT_Buffer_ToHostBuffer_Args *args);

static struct extent *create_extent(const PJRT_Buffer *buffer)
{
    struct extent *extent = calloc(1, sizeof *extent);
    for (size_t axis = 0; extent && axis < buffer->shape.rank; axis++) {
        if (buffer->dynamic_axes >> axis & 1)
            extent->axes[extent->axis_count++] = axis;
    }
    return extent;
}

/* NULL without memory. */
static struct extent *extent_of(PJRT_Buffer *buffer)
{
    pthread_mutex_lock(&extent_lock);
    if (!buffer->extent)
        buffer->extent = create_extent(buffer);
    struct extent *extent = buffer->extent;
    pthread_mutex_unlock(&extent_lock);
    return extent;
}

static PJRT_Error *read_packed(const PJRT_Buffer *buffer, char *packed, size_t size)
{
    int64_t length = (int64_t)size;
    PJRT_Buffer bytes = *buffer;
    bytes.shape = (struct array_shape){PJRT_Buffer_Type_U8, 1, &length};
    PJRT_Buffer_ToHostBuffer_Args args = {.src = &bytes, .dst = packed, .dst_size = size};
    PJRT_Error *error = read_static(&args);
    if (!error)
        error = event_wait(args.event);
    event_release(args.event);
    return error;
}

static PJRT_Error *parse_sizes(struct array_shape bounds, const char *tail, int64_t *sizes)
{
    for (size_t axis = 0; axis < bounds.rank; axis++) {
        int32_t size;
        memcpy(&size, tail + axis * sizeof size, sizeof size);
        if (size < 0 || size > bounds.dims[axis]) {
            return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                                  "Axis %zu has the dynamic size %d, outside its bound of %lld.",
                                  axis, size, (long long)bounds.dims[axis]);
        }
        sizes[axis] = size;
    }
    return NULL;
}

/* Blocks until the array has been computed. The caller frees `*padded`, even after a failure. */
static PJRT_Error *fetch(const PJRT_Buffer *buffer, char **padded, int64_t *sizes)
{
    size_t array_size = array_host_bytes(buffer->shape);
    size_t size = array_size + buffer->shape.rank * sizeof(int32_t);
    *padded = calloc(size, 1);
    if (!*padded)
        return failure_out_of_memory();
    PJRT_Error *error = read_packed(buffer, *padded, size);
    return error ? error : parse_sizes(buffer->shape, *padded + array_size, sizes);
}

static PJRT_Error *api_dynamic_dimensions(PJRT_Buffer_DynamicDimensionIndices_Args *args)
{
    args->dynamic_dim_indices = NULL;
    args->num_dynamic_dims = 0;
    if (!args->buffer->dynamic_axes)
        return NULL;
    const struct extent *extent = extent_of(args->buffer);
    if (!extent)
        return failure_out_of_memory();
    args->dynamic_dim_indices = extent->axes;
    args->num_dynamic_dims = extent->axis_count;
    return NULL;
}

static PJRT_Error *api_unpadded_dimensions(PJRT_Buffer_UnpaddedDimensions_Args *args)
{
    args->unpadded_dims = args->buffer->shape.dims;
    args->num_dims = args->buffer->shape.rank;
    if (!args->buffer->dynamic_axes)
        return NULL;
    struct extent *extent = extent_of(args->buffer);
    if (!extent)
        return failure_out_of_memory();
    args->unpadded_dims = extent->sizes;

    char *padded;
    int64_t sizes[ARRAY_MAX_RANK];
    PJRT_Error *error = fetch(args->buffer, &padded, sizes);
    free(padded);
    pthread_mutex_lock(&extent_lock);
    if (!error && !extent->has_sizes) {
        memcpy(extent->sizes, sizes, args->num_dims * sizeof *sizes);
        extent->has_sizes = true;
    }
    pthread_mutex_unlock(&extent_lock);
    return error;
}

static PJRT_Error *crop(PJRT_Buffer_ToHostBuffer_Args *args, const char *padded,
                        const int64_t *sizes)
{
    struct array_shape bounds = args->src->shape;
    struct array_shape shape = {bounds.type, bounds.rank, sizes};
    if (!args->dst) {
        args->dst_size = array_host_bytes(shape);
        return NULL;
    }
    int64_t from[ARRAY_MAX_RANK];
    int64_t to[ARRAY_MAX_RANK];
    array_row_major_strides(bounds, from);
    array_row_major_strides(shape, to);
    if (args->dst_size < array_host_bytes(shape) ||
        (args->host_layout && !array_layout_strides(shape, args->host_layout, to))) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "The host buffer is smaller than the array, or has a tiled layout.");
    }
    array_copy(shape, args->dst, to, padded, from);
    return NULL;
}

static PJRT_Error *api_to_host(PJRT_Buffer_ToHostBuffer_Args *args)
{
    if (!args->src->dynamic_axes)
        return read_static(args);
    char *padded;
    int64_t sizes[ARRAY_MAX_RANK];
    PJRT_Error *error = fetch(args->src, &padded, sizes);
    if (!error)
        error = crop(args, padded, sizes);
    free(padded);
    if (error)
        return error;
    args->event = event_create_ready();
    return args->event ? NULL : failure_out_of_memory();
}

void bounded_install(PJRT_Api *api)
{
    read_static = api->PJRT_Buffer_ToHostBuffer;
    api->PJRT_Buffer_ToHostBuffer = api_to_host;
    api->PJRT_Buffer_UnpaddedDimensions = api_unpadded_dimensions;
    api->PJRT_Buffer_DynamicDimensionIndices = api_dynamic_dimensions;
}
