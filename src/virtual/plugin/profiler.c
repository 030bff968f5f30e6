/* PJRT's profiler extension, through which a framework adds the devices' launches to its trace. */
#include "virtual/plugin/table.h"

#include "base/compiler.h"
#include "virtual/plugin/timeline.h"

/* These are laid out as in XLA's profiler_c_api.h. Each call returns an error or NULL. */
struct create_args {
    size_t struct_size;
    const char *options;
    size_t options_size;
    void *profiler;
};

struct collect_args {
    size_t struct_size;
    void *profiler;
    const uint8_t *trace;
    size_t trace_size;
};

struct profiler_api {
    size_t struct_size;
    void *unused;
    void *error_functions[3]; /* never called, since nothing here fails */
    void *(*create)(struct create_args *args);
    void *(*destroy)(void *args);
    void *(*start)(void *args);
    void *(*stop)(void *args);
    void *(*collect)(struct collect_args *args);
    void *streaming_functions[3]; /* optional */
};

struct profiler_extension {
    PJRT_Extension_Base base;
    const struct profiler_api *api;
    int64_t trace_context;
};

/* The frameworks take one profile at a time. */
static struct buf trace;

static void *create(struct create_args *args)
{
    args->profiler = &trace;
    return NULL;
}

static void *destroy(UNUSED void *args)
{
    buf_free(&trace);
    return NULL;
}

static void *start(UNUSED void *args)
{
    timeline_start();
    return NULL;
}

static void *stop(UNUSED void *args)
{
    timeline_stop();
    return NULL;
}

static void *collect(struct collect_args *args)
{
    timeline_collect(&trace);
    args->trace = (const uint8_t *)trace.data;
    args->trace_size = trace.failed ? 0 : trace.size;
    return NULL;
}

void profiler_install(PJRT_Api *api)
{
    static const struct profiler_api functions = {
        .struct_size = offsetof(struct profiler_api, streaming_functions),
        .create = create,
        .destroy = destroy,
        .start = start,
        .stop = stop,
        .collect = collect,
    };
    static struct profiler_extension extension = {
        .base = {.struct_size = sizeof extension, .type = PJRT_Extension_Type_Profiler},
        .api = &functions,
    };
    table_add_extension(api, &extension.base);
}
