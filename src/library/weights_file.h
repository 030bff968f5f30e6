/* Reads arrays of floats from a safetensors file, one at a time. */
#pragma once

#include "library/trainer.h"
#include "weights/safetensors.h"

struct weights_file {
    int fd;
    int64_t data_start;
    struct header header;
};

/* Start from `{.fd = -1}`, and close it even after a failure. The errors do not name the file. */
slicerun_error *weights_file_open(struct weights_file *file, const char *path);
void weights_file_close(struct weights_file *file);

/* NULL if there is no such. */
const char *weights_file_metadata(const struct weights_file *file, const char *key);

/* Fails unless the file has floats with the variable's name and sizes. */
slicerun_error *weights_file_check(const struct weights_file *file,
                                   const struct variable *variable);
slicerun_error *weights_file_read(const struct weights_file *file, const struct variable *variable,
                                  float *values);

/* From any type of float. `bytes` need not be aligned. */
void weights_to_float32(slicerun_dtype dtype, const void *bytes, size_t count, float *values);
