/* A program that the executor has compiled, shared by the executables that refer to it. */
#pragma once

#include "pjrt/array.h"
#include "virtual/plugin/client.h"

#include <stdatomic.h>

struct bytes {
    const char *data;
    size_t size;
};

/* All that is needed to compile it again. */
struct program_source {
    const char *format;
    struct bytes code;
    struct bytes options;
    struct bytes compiled; /* if it was saved. The executor decides whether that is of use */
};

/* Several of the arrays are parallel because PJRT hands them out that way. */
struct program_outputs {
    size_t count;
    PJRT_Buffer_Type *types;
    size_t *ranks;
    int64_t *sizes;         /* every output's, one after another */
    const char **layouts;   /* as a buffer has it */
    uint64_t *dynamic_axes; /* likewise */
    enum memory_kind *memories;
    const char **memory_names;
    size_t *memory_name_sizes;
};

struct PJRT_Executable {
    atomic_int references;
    uint64_t id;
    PJRT_Client *client;

    struct buf serialized; /* without `compiled`; `source` points into it */
    struct program_source source;

    struct buf answer; /* the strings and bytes below point into it */
    const char *name;
    const char *fingerprint;
    struct bytes optimized;
    struct bytes inspections; /* for inspection.c */
    struct bytes assignment;
    size_t replicas;
    size_t partitions;

    /* Where it runs in this process. A portable program has none, and runs anywhere. */
    PJRT_Device *devices[TPU_MAX_DEVICES];
    PJRT_LogicalDeviceIds logical_ids[TPU_MAX_DEVICES];
    size_t device_count;

    struct {
        int64_t code, arguments, outputs, aliased, temporary;
    } bytes;
    struct {
        int64_t arguments, outputs, aliased;
    } host_bytes;

    size_t parameter_count;
    bool *is_donated;
    struct program_outputs outputs;
    size_t cost_count;
    PJRT_NamedValue *costs;
};

enum { PROGRAM_FORMAT_SIZE = 32 };

/* The result points into the arguments. PJRT does not end a format's name, so `format` holds it. */
struct program_source program_source_of(const PJRT_Program *program, struct bytes options,
                                        char format[PROGRAM_FORMAT_SIZE]);

/* Blocks until the executor has compiled it. */
PJRT_Error *program_compile(PJRT_Client *client, struct program_source source,
                            PJRT_Executable **program);

/* Appends the program's source and machine code to `out`. */
PJRT_Error *program_save(const PJRT_Executable *program, struct buf *out);

/* Reads what program_save wrote. The result points into those bytes. */
PJRT_Error *program_parse_source(struct bytes serialized, struct program_source *source);

/* The HBM that its arguments and results take together. */
int64_t program_buffer_bytes(const PJRT_Executable *program);

PJRT_Executable *program_retain(PJRT_Executable *program);
void program_release(PJRT_Executable *program); /* accepts NULL */
