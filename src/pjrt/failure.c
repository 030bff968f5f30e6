#include "pjrt/failure.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct PJRT_Error {
    const PJRT_Error_FunctionTable *table;
    PJRT_Error_Code code;
    char *message;
};

static void get_message(const PJRT_Error *error, const char **message, size_t *size)
{
    *message = error->message;
    *size = strlen(error->message);
}

static PJRT_Error_Code get_code(const PJRT_Error *error)
{
    return error->code;
}

static void visit_no_payloads(UNUSED const PJRT_Error *error, UNUSED void *visitor,
                              UNUSED void *context)
{
}

static const PJRT_Error_FunctionTable TABLE = {
    .struct_size = sizeof TABLE,
    .instance_size = sizeof(void *),
    .destroy = failure_destroy,
    .message = get_message,
    .get_code = get_code,
    .for_each_payload = visit_no_payloads,
};

PJRT_Error *failure_out_of_memory(void)
{
    static char message[] = "The virtual TPU ran out of host memory.";
    static PJRT_Error error = {&TABLE, PJRT_Error_Code_RESOURCE_EXHAUSTED, message};
    return &error;
}

PJRT_Error *failure_create(PJRT_Error_Code code, const char *format, ...)
{
    PJRT_Error *error = malloc(sizeof *error);
    if (!error)
        return failure_out_of_memory();
    *error = (PJRT_Error){.table = &TABLE, .code = code};

    va_list args;
    va_start(args, format);
    int size = vasprintf(&error->message, format, args);
    va_end(args);
    if (size < 0) {
        free(error);
        return failure_out_of_memory();
    }
    return error;
}

PJRT_Error *failure_copy(const PJRT_Error *error)
{
    return error ? failure_create(error->code, "%s", error->message) : NULL;
}

void failure_destroy(PJRT_Error *error)
{
    if (error && error != failure_out_of_memory()) {
        free(error->message);
        free(error);
    }
}

const char *failure_message(const PJRT_Error *error)
{
    return error->message;
}

static void api_destroy(PJRT_Error_Destroy_Args *args)
{
    failure_destroy(args->error);
}

static void api_message(PJRT_Error_Message_Args *args)
{
    get_message(args->error, &args->message, &args->message_size);
}

static PJRT_Error *api_code(PJRT_Error_GetCode_Args *args)
{
    args->code = args->error->code;
    return NULL;
}

static PJRT_Error *api_payloads(UNUSED struct PJRT_Error_ForEachPayload_Args *args)
{
    return NULL;
}

void failure_install(PJRT_Api *api)
{
    api->PJRT_Error_Destroy = api_destroy;
    api->PJRT_Error_Message = api_message;
    api->PJRT_Error_GetCode = api_code;
    api->PJRT_Error_ForEachPayload = api_payloads;
}
