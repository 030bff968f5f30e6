/* PJRT's layouts extension, which upstream declares in pjrt_c_api_layouts_extension.h. */
#pragma once

#include "pjrt/calls.h"

typedef struct PJRT_Layouts_MemoryLayout PJRT_Layouts_MemoryLayout;

/* clang-format off */
PJRT_CALL(Layouts_MemoryLayout_Destroy, PJRT_Layouts_MemoryLayout *layout;);
PJRT_CALL(Layouts_MemoryLayout_Serialize, PJRT_Layouts_MemoryLayout *layout;
    const char *serialized_bytes; size_t serialized_bytes_size; void *serialized_layout;
    void (*serialized_layout_deleter)(void *););
PJRT_CALL(Layouts_PJRT_Client_GetDefaultLayout, PJRT_Client *client; PJRT_Buffer_Type type;
    const int64_t *dims; size_t num_dims; PJRT_Layouts_MemoryLayout *layout;);
PJRT_CALL(Layouts_PJRT_Buffer_MemoryLayout, PJRT_Buffer *buffer; PJRT_Layouts_MemoryLayout *layout;);
/* clang-format on */

typedef struct PJRT_Layouts_Extension {
    PJRT_Extension_Base base;
    PJRT_Error *(*PJRT_Layouts_MemoryLayout_Destroy)(PJRT_Layouts_MemoryLayout_Destroy_Args *);
    PJRT_Error *(*PJRT_Layouts_MemoryLayout_Serialize)(PJRT_Layouts_MemoryLayout_Serialize_Args *);
    PJRT_Error *(*PJRT_Layouts_PJRT_Client_GetDefaultLayout)(
        PJRT_Layouts_PJRT_Client_GetDefaultLayout_Args *);
    PJRT_Error *(*PJRT_Layouts_PJRT_Buffer_MemoryLayout)(
        PJRT_Layouts_PJRT_Buffer_MemoryLayout_Args *);

    /* Clients read these without checking the size, and do without those that are NULL. */
    void *PJRT_Layouts_PJRT_Topology_GetDefaultLayout;
    void *PJRT_Layouts_PJRT_Executable_GetOutputLayouts;
    void *PJRT_Layouts_PJRT_Executable_GetParameterLayouts;
} PJRT_Layouts_Extension;
