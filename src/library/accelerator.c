#include "library/accelerator.h"

#include "base/text.h"
#include "library/program_cache.h"
#include "topology/pci.h"

#include <stdlib.h>
#include <string.h>

const char *slicerun_version(void)
{
    return SLICERUN_VERSION;
}

/* For these, libtpu's own code misleads: chips that are in use are ABORTED, like a lost peer. */
static const struct {
    const char *phrase;
    slicerun_code code;
} TELLING_PHRASES[] = {
    {"already in use", SLICERUN_FAILED},
    {"Device or resource busy", SLICERUN_FAILED},
    {"No jellyfish device found", SLICERUN_NOT_FOUND},
    {"Failed to establish SliceBuilder", SLICERUN_PEER_LOST},
};

static slicerun_code code_of(int result, const char *message)
{
    for (size_t i = 0; i < COUNT_OF(TELLING_PHRASES); i++) {
        if (strstr(message, TELLING_PHRASES[i].phrase))
            return TELLING_PHRASES[i].code;
    }
    switch (-result) {
    case PJRT_Error_Code_UNKNOWN: /* MLIR's diagnostics have no code */
        return strstr(message, ": error: ") ? SLICERUN_INVALID_ARGUMENT : SLICERUN_FAILED;
    case PJRT_Error_Code_INVALID_ARGUMENT:
        return SLICERUN_INVALID_ARGUMENT;
    case PJRT_Error_Code_NOT_FOUND:
        return SLICERUN_NOT_FOUND;
    case PJRT_Error_Code_UNIMPLEMENTED:
        return SLICERUN_UNSUPPORTED;
    case PJRT_Error_Code_RESOURCE_EXHAUSTED:
        return SLICERUN_OUT_OF_MEMORY;
    case PJRT_Error_Code_UNAVAILABLE:
    case PJRT_Error_Code_DEADLINE_EXCEEDED:
    case PJRT_Error_Code_ABORTED:
        return SLICERUN_PEER_LOST;
    default:
        return SLICERUN_FAILED;
    }
}

slicerun_error *accelerator_call(const slicerun_accelerator *accelerator, size_t slot,
                                 const char *name, void *args, size_t size)
{
    struct error err;
    int result = library_call(accelerator->api, slot, name, args, size, &err);
    return result < 0 ? errors_from(code_of(result, err.message), &err) : NULL;
}

void accelerator_drop_event(const slicerun_accelerator *accelerator, PJRT_Event *event)
{
    PJRT_Event_Destroy_Args args = {.event = event};
    if (event)
        slicerun_error_destroy(CALL(accelerator, Event_Destroy, &args));
}

slicerun_error *accelerator_await(const slicerun_accelerator *accelerator, PJRT_Event *event)
{
    PJRT_Event_Await_Args args = {.event = event};
    slicerun_error *error = event ? CALL(accelerator, Event_Await, &args) : NULL;
    accelerator_drop_event(accelerator, event);
    return error;
}

static const char *choose_plugin(const char *given)
{
    const char *const candidates[] = {given, getenv("PJRT_LIBRARY_PATH"),
                                      getenv("TPU_LIBRARY_PATH")};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (!text_is_empty(candidates[i]))
            return candidates[i];
    }
    return "libtpu.so";
}

static int number_from(const char *variable, int fallback)
{
    const char *text = getenv(variable);
    if (text)
        text_to_int(text, 0, INT32_MAX, &fallback);
    return fallback;
}

/* Processes that each took the job for their own would train apart, and say nothing. TPUs join by
 * their own variables, and there this one may be left over from something else. */
static slicerun_error *check_joined(const slicerun_accelerator *accelerator)
{
    int started = number_from("WORLD_SIZE", 1);
    if (started <= 1 || accelerator->process_count > 1 || strstr(accelerator->local[0].kind, "TPU"))
        return NULL;
    return errors_create(SLICERUN_UNSUPPORTED,
                         "%d processes were started, but the plugin does not join them; off a TPU, "
                         "run one process, which drives every device",
                         started);
}

/* libtpu would first ask for a metadata server, and wait for minutes where there is none. */
static bool is_libtpu_without_tpu(const char *plugin)
{
    return text_equal(basename(plugin), "libtpu.so") && !getenv("TPU_SKIP_MDS_QUERY") &&
           pci_find_chips("").count == 0 && !pci_is_compute_engine("");
}

static slicerun_error *open_client(slicerun_accelerator *accelerator, const char *plugin)
{
    if (is_libtpu_without_tpu(plugin)) {
        return errors_create(SLICERUN_NOT_FOUND,
                             "this host has no TPU; name another plugin in PJRT_LIBRARY_PATH, or "
                             "use `slicerun launch --virtual v5e-4 --no_python`");
    }
    struct error err;
    int result = library_open(plugin, &accelerator->api, &err);
    if (result == -PJRT_Error_Code_NOT_FOUND)
        error_hint(&err, "name one in TPU_LIBRARY_PATH, or use `slicerun launch --virtual v5e-4`");
    if (result < 0)
        return errors_from(code_of(result, err.message), &err);
    PJRT_Client_Create_Args args = {0};
    TRY(errors_context(CALL(accelerator, Client_Create, &args), "cannot open the devices"));
    accelerator->client = args.client;
    accelerator->is_local_main = number_from("PJRT_LOCAL_PROCESS_RANK", 0) == 0;
    TRY(devices_list(accelerator));
    return check_joined(accelerator);
}

slicerun_error *slicerun_accelerator_create(const char *plugin, slicerun_accelerator **accelerator)
{
    REQUIRE(accelerator);
    *accelerator = NULL;
    slicerun_accelerator *made = calloc(1, sizeof *made);
    if (!made)
        return errors_no_memory();
    slicerun_error *error = open_client(accelerator_retain(made), choose_plugin(plugin));
    if (error)
        slicerun_accelerator_destroy(made);
    else
        *accelerator = made;
    return error;
}

slicerun_accelerator *accelerator_retain(slicerun_accelerator *accelerator)
{
    accelerator->references++;
    return accelerator;
}

void slicerun_accelerator_destroy(slicerun_accelerator *accelerator)
{
    if (!accelerator || --accelerator->references > 0)
        return;
    program_cache_clear(accelerator);
    PJRT_Client_Destroy_Args args = {.client = accelerator->client};
    if (args.client)
        slicerun_error_destroy(CALL(accelerator, Client_Destroy, &args));
    free(accelerator->ids);
    free(accelerator);
}
