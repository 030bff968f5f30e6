/* Tells clients that every array is row-major. torch_xla 2.5 aborts if it is not told. */
#include "virtual/plugin/table.h"

#include "pjrt/failure.h"
#include "pjrt/layouts.h"
#include "virtual/plugin/buffer.h"

#include <stdio.h>
#include <stdlib.h>

/* As XLA prints it: "{2,1,0}". */
struct PJRT_Layouts_MemoryLayout {
    size_t size;
    char text[sizeof "{}" + ARRAY_MAX_RANK * sizeof "63"];
};

static PJRT_Error *create_row_major(size_t rank, PJRT_Layouts_MemoryLayout **result)
{
    if (rank > ARRAY_MAX_RANK) {
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                              "The virtual TPU's arrays have at most %d axes.", ARRAY_MAX_RANK);
    }
    PJRT_Layouts_MemoryLayout *layout = malloc(sizeof *layout);
    if (!layout)
        return failure_out_of_memory();
    *layout = (PJRT_Layouts_MemoryLayout){.size = 1, .text = "{"};
    for (size_t axis = rank; axis-- > 0;) {
        layout->size +=
            (size_t)snprintf(layout->text + layout->size, sizeof layout->text - layout->size,
                             "%zu%s", axis, axis > 0 ? "," : "");
    }
    layout->text[layout->size++] = '}';
    *result = layout;
    return NULL;
}

static PJRT_Error *api_destroy(PJRT_Layouts_MemoryLayout_Destroy_Args *args)
{
    free(args->layout);
    return NULL;
}

static PJRT_Error *api_serialize(PJRT_Layouts_MemoryLayout_Serialize_Args *args)
{
    PJRT_Layouts_MemoryLayout *copy = malloc(sizeof *copy);
    if (!copy)
        return failure_out_of_memory();
    *copy = *args->layout;
    args->serialized_bytes = copy->text;
    args->serialized_bytes_size = copy->size;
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
    extension.base.next = api->extension_start;
    api->extension_start = &extension;
}
