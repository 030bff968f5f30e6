/* Topologies that a process describes, and compiling for them ahead of time. Behind each is a
 * client with an executor of its own, which holds no chips and runs nothing. */
#include "virtual/plugin/described.h"

#include "pjrt/failure.h"
#include "virtual/plugin/program.h"

#include <stdlib.h>
#include <string.h>

/* They last as long as the process, since programs outlive the topology that they were compiled
 * for. One that is described again costs nothing more. */
struct described {
    struct described *next;
    char name[64];
    int slices;
    PJRT_Client *client;
};

static pthread_mutex_t describing = PTHREAD_MUTEX_INITIALIZER;
static struct described *all_described;

static int read_slices(const PJRT_TopologyDescription_Create_Args *args)
{
    for (size_t i = 0; i < args->num_options; i++) {
        const PJRT_NamedValue *option = &args->create_options[i];
        if (option->type == PJRT_NamedValue_kInt64 && option->name_size == strlen("num_slices") &&
            memcmp(option->name, "num_slices", option->name_size) == 0)
            return option->int64_value == (int)option->int64_value ? (int)option->int64_value : 0;
    }
    return 1;
}

static PJRT_Error *find_or_describe(struct described *wanted)
{
    for (const struct described *known = all_described; known; known = known->next) {
        if (strcmp(known->name, wanted->name) == 0 && known->slices == wanted->slices) {
            wanted->client = known->client;
            return NULL;
        }
    }
    struct described *kept = malloc(sizeof *kept);
    if (!kept)
        return failure_out_of_memory();
    PJRT_Error *error = client_describe(wanted->name, wanted->slices, &wanted->client);
    if (error) {
        free(kept);
        return error;
    }
    *kept = *wanted;
    kept->next = all_described;
    all_described = kept;
    return NULL;
}

static PJRT_Error *api_create(PJRT_TopologyDescription_Create_Args *args)
{
    struct described wanted = {.slices = read_slices(args)};
    if (args->topology_name_size >= sizeof wanted.name)
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT, "The topology's name is too long.");
    if (args->topology_name_size > 0)
        memcpy(wanted.name, args->topology_name, args->topology_name_size);
    pthread_mutex_lock(&describing);
    PJRT_Error *error = find_or_describe(&wanted);
    pthread_mutex_unlock(&describing);
    if (!error)
        args->topology = &wanted.client->topology;
    return error;
}

static PJRT_Error *api_destroy(UNUSED PJRT_TopologyDescription_Destroy_Args *args)
{
    return NULL;
}

static PJRT_Error *api_compile(PJRT_Compile_Args *args)
{
    char format[PROGRAM_FORMAT_SIZE];
    struct bytes options = {args->compile_options, args->compile_options_size};
    struct program_source source = program_source_of(args->program, options, format);
    return program_compile(args->topology->client, source, &args->executable);
}

/* Their executors stay the parent's. */
static void forget_after_fork(void)
{
    pthread_mutex_init(&describing, NULL);
    all_described = NULL;
}

void described_install(PJRT_Api *api)
{
    pthread_atfork(NULL, NULL, forget_after_fork);
    api->PJRT_TopologyDescription_Create = api_create;
    api->PJRT_TopologyDescription_Destroy = api_destroy;
    api->PJRT_Compile = api_compile;
}
