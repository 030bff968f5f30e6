#include "library/weights_file.h"

#include "base/file.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 32768 };

static slicerun_error *cannot_read(void)
{
    if (errno == ECONNRESET)
        return errors_invalid("it was cut short while it was being read");
    return errors_create(errno == ENOENT ? SLICERUN_NOT_FOUND : SLICERUN_FAILED, "%s",
                         strerror(errno));
}

static slicerun_error *read_up_to(int fd, int64_t end, struct buf *start)
{
    size_t missing = (size_t)end - start->size;
    char *room = buf_reserve(start, missing);
    if (!room)
        return errors_no_memory();
    if (fd_read_exactly(fd, room, missing) < 0)
        return cannot_read();
    buf_commit(start, missing);
    return NULL;
}

slicerun_error *weights_file_open(struct weights_file *file, const char *path)
{
    struct stat info;
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a pipe would block */
    if (file->fd < 0 || fstat(file->fd, &info) < 0)
        return cannot_read();
    if (!S_ISREG(info.st_mode))
        return errors_invalid("it is not a regular file");

    /* The hints of these errors are for the command line. */
    struct error err;
    SCOPED_BUF start = {0};
    int64_t size = info.st_size;
    TRY(read_up_to(file->fd, size < SAFETENSORS_PREFIX ? size : SAFETENSORS_PREFIX, &start));
    file->data_start = safetensors_header_end(&start, size, &err);
    if (file->data_start < 0)
        return errors_invalid("%s", err.message);
    TRY(read_up_to(file->fd, file->data_start, &start));
    if (safetensors_parse(&start, size, &file->header, &err) < 0 ||
        safetensors_check_names(file->header.tensors, NULL, &err) < 0) {
        return errors_create(error_is_usage(&err) ? SLICERUN_INVALID_ARGUMENT
                                                  : SLICERUN_OUT_OF_MEMORY,
                             "%s", err.message);
    }
    return NULL;
}

void weights_file_close(struct weights_file *file)
{
    fd_close(&file->fd);
    safetensors_free(&file->header);
}

static json_object *member(const struct weights_file *file, const char *entry, const char *key,
                           json_type type)
{
    return document_member(document_member(file->header.document, entry, json_type_object), key,
                           type);
}

const char *weights_file_metadata(const struct weights_file *file, const char *key)
{
    return json_object_get_string(member(file, SAFETENSORS_METADATA, key, json_type_string));
}

static slicerun_error *find(const struct weights_file *file, const struct variable *variable,
                            slicerun_shape *shape, int64_t *offset)
{
    const char *name = buf_text(&variable->name);
    const struct tensor *tensor = safetensors_find(file->header.tensors, name);
    if (!tensor)
        return errors_invalid("it has no tensor named %s", name);
    const char *code = json_object_get_string(member(file, name, "dtype", json_type_string));
    *shape = (slicerun_shape){.dtype = SLICERUN_F32, .axes = (int)tensor->rank};
    while (shape->dtype <= SLICERUN_F64 && !text_equal(dtype_of(shape->dtype)->safetensors, code))
        shape->dtype++;
    if (shape->dtype > SLICERUN_F64)
        return errors_invalid("its %s is %s, not a float of 16 bits or more", name, tensor->dtype);
    if (tensor->rank > SLICERUN_MAX_AXES)
        return errors_invalid("its %s has %zu axes", name, tensor->rank);

    json_object *sizes = member(file, name, "shape", json_type_array);
    for (size_t axis = 0; axis < tensor->rank; axis++)
        shape->sizes[axis] = json_object_get_int64(json_object_array_get_idx(sizes, axis));
    slicerun_shape wanted = variable->shape;
    wanted.dtype = shape->dtype;
    if (!shapes_equal(shape, &wanted)) {
        return errors_invalid("its %s is a %s, but the program needs a %s", name,
                              shapes_text(shape).text, shapes_text(&wanted).text);
    }
    *offset = file->data_start + tensor->begin;
    return NULL;
}

slicerun_error *weights_file_check(const struct weights_file *file, const struct variable *variable)
{
    slicerun_shape shape;
    int64_t offset;
    return find(file, variable, &shape, &offset);
}

slicerun_error *weights_file_read(const struct weights_file *file, const struct variable *variable,
                                  float *values)
{
    slicerun_shape shape = variable->shape;
    int64_t offset = 0;
    TRY(find(file, variable, &shape, &offset));
    if (lseek(file->fd, offset, SEEK_SET) < 0)
        return cannot_read();
    size_t width = dtype_of(shape.dtype)->bytes;
    for (size_t left = (size_t)shapes_elements(&shape); left > 0;) {
        char chunk[CHUNK_BYTES];
        size_t count = left < sizeof chunk / width ? left : sizeof chunk / width;
        if (fd_read_exactly(file->fd, chunk, count * width) < 0)
            return cannot_read();
        weights_to_float32(shape.dtype, chunk, count, values);
        values += count;
        left -= count;
    }
    return NULL;
}

static float from_float16(unsigned bits)
{
    int exponent = (int)(bits >> 10 & 0x1f);
    unsigned fraction = bits & 0x3ff;
    float size = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                 : exponent == 0  ? ldexpf((float)fraction, -24)
                                  : ldexpf((float)(fraction | 0x400), exponent - 25);
    return bits & 0x8000 ? -size : size;
}

static float from_bytes(slicerun_dtype dtype, const char *bytes)
{
    if (dtype == SLICERUN_F64) {
        double wide;
        memcpy(&wide, bytes, sizeof wide);
        return (float)wide;
    }
    uint16_t bits;
    memcpy(&bits, bytes, sizeof bits);
    if (dtype == SLICERUN_F16)
        return from_float16(bits);
    uint32_t shifted = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &shifted, sizeof value);
    return value;
}

void weights_to_float32(slicerun_dtype dtype, const void *bytes, size_t count, float *values)
{
    size_t width = dtype_of(dtype)->bytes;
    if (dtype == SLICERUN_F32) {
        memcpy(values, bytes, count * width);
        return;
    }
    for (size_t i = 0; i < count; i++)
        values[i] = from_bytes(dtype, (const char *)bytes + i * width);
}
