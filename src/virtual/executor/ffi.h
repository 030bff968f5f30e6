/* The part of XLA's foreign function interface that a handler without state needs. The structs are
 * laid out as in xla/ffi/api/c_api.h, and end after the last member that is used. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { FFI_MAJOR = 0, FFI_MINOR = 3, FFI_METADATA = 1 };

struct ffi_header {
    size_t size;
    void *extensions;
};

struct ffi_version {
    struct ffi_header header;
    int major;
    int minor;
};

struct ffi_metadata {
    size_t size;
    struct ffi_version version;
    uint32_t traits;
};

/* With this on a call, XLA asks what the handler is, and does not run it. */
struct ffi_metadata_request {
    size_t size;
    int type;
    void *next;
    struct ffi_metadata *metadata;
};

struct ffi_new_error {
    struct ffi_header header;
    const char *message;
    int code;
};

struct ffi_api {
    struct ffi_header header;
    struct ffi_version version;
    const void *internal;
    void *(*create_error)(struct ffi_new_error *error);
};

struct ffi_buffer {
    struct ffi_header header;
    int type;
    void *data;
};

struct ffi_buffers {
    struct ffi_header header;
    int64_t count;
    int *types;
    struct ffi_buffer **items;
};

struct ffi_string {
    const char *data;
    size_t size;
};

struct ffi_attributes {
    struct ffi_header header;
    int64_t count;
    int *types;
    struct ffi_string **names;
    void **values;
};

struct ffi_call {
    struct ffi_header header;
    const struct ffi_api *api;
    void *context;
    int stage;
    struct ffi_buffers operands;
    struct ffi_buffers results;
    struct ffi_attributes attributes;
};
