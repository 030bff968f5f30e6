/* Tells clients the layouts of arrays. torch_xla 2.5 aborts if it is not told. */
#include "virtual/plugin/table.h"

#include "pjrt/failure.h"
#include "pjrt/layouts.h"
#include "virtual/plugin/buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* As XLA prints it: "{2,1,0}". */
struct PJRT_Layouts_MemoryLayout {
    size_t size;
    char text[];
};

static PJRT_Error *create(const char *text, PJRT_Layouts_MemoryLayout **result)
{
    size_t size = strlen(text);
    PJRT_Layouts_MemoryLayout *layout = malloc(sizeof *layout + size + 1);
    if (!layout)
        return failure_out_of_memory();
    layout->size = size;
    memcpy(layout->text, text, size + 1);
    *result = layout;
    return NULL;
}

static PJRT_Error *create_row_major(size_t rank, PJRT_Layouts_MemoryLayout **result)
{
    if (rank > ARRAY_MAX_RANK) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "The virtual TPU's arrays have at most %d axes.", ARRAY_MAX_RANK);
    }
    char text[sizeof "{}" + ARRAY_MAX_RANK * sizeof "63"] = "{";
    size_t size = 1;
    for (size_t axis = rank; axis-- > 0;)
        size += (size_t)snprintf(text + size, sizeof text - size, "%zu%s", axis, axis ? "," : "");
    text[size] = '}';
    return create(text, result);
}

static PJRT_Error *api_destroy(PJRT_Layouts_MemoryLayout_Destroy_Args *args)
{
    free(args->layout);
    return NULL;
}

static PJRT_Error *api_serialize(PJRT_Layouts_MemoryLayout_Serialize_Args *args)
{
    char *copy = strdup(args->layout->text);
    if (!copy)
        return failure_out_of_memory();
    args->serialized_bytes = copy;
    args->serialized_bytes_size = args->layout->size;
    args->serialized_layout = copy;
    args->serialized_layout_deleter = free;
    return NULL;
}

static PJRT_Error *api_client_default(PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args *args)
{
    return create_row_major(args->num_dims, &args->layout);
}

static PJRT_Error *api_of_buffer(PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args *args)
{
    if (*args->buffer->layout)
        return create(args->buffer->layout, &args->layout);
    return create_row_major(args->buffer->shape.rank, &args->layout);
}

void layout_install(PJRT_Api *api)
{
    static PJRT_Layouts_Extension extension = {
        .base = {.struct_size = sizeof extension, .type = PJRT_Extension_Type_Layouts},
        .PJRT_Layouts_MemoryLayout_Destroy = api_destroy,
        .PJRT_Layouts_MemoryLayout_Serialize = api_serialize,
        .PJRT_Layouts_PJRT_Client_GetDefaultLayout = api_client_default,
        .PJRT_Layouts_PJRT_Buffer_MemoryLayout = api_of_buffer,
    };
    table_add_extension(api, &extension.base);
}
