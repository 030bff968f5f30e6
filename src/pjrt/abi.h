/* The part of the PJRT C ABI that slicerun uses: the handles, constants and the function table.
 * calls.h has each function's arguments. A test compares both with OpenXLA's own header. */
#pragma once

#include "pjrt/slots.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Declares a struct that starts with its own size, which is how the ABI grows. */
#define PJRT_STRUCT(name, ...)                                                                     \
    typedef struct PJRT_##name {                                                                   \
        size_t struct_size;                                                                        \
        void *extension_start;                                                                     \
        __VA_ARGS__                                                                                \
    } PJRT_##name

/* Whether the other side's version of a struct is long enough to have this field. */
#define PJRT_HAS(pointer, field)                                                                   \
    ((pointer)->struct_size >=                                                                     \
     offsetof(__typeof__(*(pointer)), field) + sizeof(__typeof__((pointer)->field)))

typedef struct PJRT_Buffer PJRT_Buffer;
typedef struct PJRT_Client PJRT_Client;
typedef struct PJRT_CopyToDeviceStream PJRT_CopyToDeviceStream;
typedef struct PJRT_Device PJRT_Device;
typedef struct PJRT_DeviceDescription PJRT_DeviceDescription;
typedef struct PJRT_Error PJRT_Error;
typedef struct PJRT_Event PJRT_Event;
typedef struct PJRT_Executable PJRT_Executable;
typedef struct PJRT_LoadedExecutable PJRT_LoadedExecutable;
typedef struct PJRT_Memory PJRT_Memory;
typedef struct PJRT_TopologyDescription PJRT_TopologyDescription;

typedef enum {
    PJRT_Error_Code_CANCELLED = 1,
    PJRT_Error_Code_UNKNOWN = 2,
    PJRT_Error_Code_INVALID_ARGUMENT = 3,
    PJRT_Error_Code_DEADLINE_EXCEEDED = 4,
    PJRT_Error_Code_NOT_FOUND = 5,
    PJRT_Error_Code_RESOURCE_EXHAUSTED = 8,
    PJRT_Error_Code_FAILED_PRECONDITION = 9,
    PJRT_Error_Code_ABORTED = 10,
    PJRT_Error_Code_UNIMPLEMENTED = 12,
    PJRT_Error_Code_INTERNAL = 13,
    PJRT_Error_Code_UNAVAILABLE = 14,
} PJRT_Error_Code;

typedef enum {
    PJRT_Buffer_Type_PRED = 1,
    PJRT_Buffer_Type_S8 = 2,
    PJRT_Buffer_Type_S16 = 3,
    PJRT_Buffer_Type_S32 = 4,
    PJRT_Buffer_Type_S64 = 5,
    PJRT_Buffer_Type_U8 = 6,
    PJRT_Buffer_Type_U16 = 7,
    PJRT_Buffer_Type_U32 = 8,
    PJRT_Buffer_Type_U64 = 9,
    PJRT_Buffer_Type_F16 = 10,
    PJRT_Buffer_Type_F32 = 11,
    PJRT_Buffer_Type_F64 = 12,
    PJRT_Buffer_Type_BF16 = 13,
    PJRT_Buffer_Type_C64 = 14,
    PJRT_Buffer_Type_C128 = 15,
    PJRT_Buffer_Type_F8E5M2 = 16,
    PJRT_Buffer_Type_F8E4M3FN = 17,
    PJRT_Buffer_Type_F8E4M3B11FNUZ = 18,
    PJRT_Buffer_Type_F8E5M2FNUZ = 19,
    PJRT_Buffer_Type_F8E4M3FNUZ = 20,
    PJRT_Buffer_Type_S4 = 21,
    PJRT_Buffer_Type_U4 = 22,
    PJRT_Buffer_Type_TOKEN = 23,
    PJRT_Buffer_Type_S2 = 24,
    PJRT_Buffer_Type_U2 = 25,
    PJRT_Buffer_Type_F8E4M3 = 26,
    PJRT_Buffer_Type_F8E3M4 = 27,
    PJRT_Buffer_Type_F8E8M0FNU = 28,
    PJRT_Buffer_Type_F4E2M1FN = 29,
} PJRT_Buffer_Type;

typedef enum {
    PJRT_NamedValue_kInt64 = 1,
    PJRT_NamedValue_kInt64List = 2,
    PJRT_NamedValue_kFloat = 3,
    PJRT_NamedValue_kBool = 4,
} PJRT_NamedValue_Type;

typedef enum {
    PJRT_Buffer_MemoryLayout_Type_Tiled = 0,
    PJRT_Buffer_MemoryLayout_Type_Strides = 1,
} PJRT_Buffer_MemoryLayout_Type;

enum { PJRT_HostBufferSemantics_kImmutableOnlyDuringCall = 0 };

typedef enum {
    PJRT_Extension_Type_Profiler = 1,
    PJRT_Extension_Type_Layouts = 4,
    PJRT_Extension_Type_CrossHostTransfers = 12,
    PJRT_Extension_Type_HostMemoryAllocator = 23,
} PJRT_Extension_Type;

typedef struct PJRT_Extension_Base {
    size_t struct_size;
    PJRT_Extension_Type type;
    struct PJRT_Extension_Base *next;
} PJRT_Extension_Base;

/* clang-format off */
PJRT_STRUCT(Api_Version, int major_version; int minor_version;);
PJRT_STRUCT(NamedValue, const char *name; size_t name_size; PJRT_NamedValue_Type type;
    union { int64_t int64_value; const int64_t *int64_array_value; float float_value;
            bool bool_value; };
    size_t value_size;);
PJRT_STRUCT(Program, char *code; size_t code_size; const char *format; size_t format_size;);
PJRT_STRUCT(Buffer_MemoryLayout_Tiled, const int64_t *minor_to_major; size_t minor_to_major_size;
    const int64_t *tile_dims; const size_t *tile_dim_sizes; size_t num_tiles;);
PJRT_STRUCT(Buffer_MemoryLayout_Strides, const int64_t *byte_strides; size_t num_byte_strides;);
PJRT_STRUCT(Buffer_MemoryLayout,
    union { PJRT_Buffer_MemoryLayout_Tiled tiled; PJRT_Buffer_MemoryLayout_Strides strides; };
    PJRT_Buffer_MemoryLayout_Type type;);
/* clang-format on */

/* Recent clients call through these two tables, which are the first field of the handle. */
typedef struct PJRT_Error_FunctionTable {
    size_t struct_size;
    size_t instance_size;
    void *extension_start;
    void (*destroy)(PJRT_Error *);
    void (*message)(const PJRT_Error *, const char **, size_t *);
    PJRT_Error_Code (*get_code)(const PJRT_Error *);
    void (*for_each_payload)(const PJRT_Error *, void *, void *);
} PJRT_Error_FunctionTable;

typedef struct PJRT_Memory_FunctionTable {
    size_t struct_size;
    void *extension_start;
    size_t instance_struct_size;
    void *(*get_user_data)(PJRT_Memory *, const void *);
    void (*set_user_data)(PJRT_Memory *, const void *, void *, void (*)(void *));
} PJRT_Memory_FunctionTable;

typedef struct PJRT_LogicalDeviceIds {
    int replica;
    int partition;
} PJRT_LogicalDeviceIds;

typedef struct PJRT_Chunk {
    void *data;
    size_t size;
    void (*deleter)(void *, void *);
    void *deleter_arg;
} PJRT_Chunk;

typedef PJRT_Error *(*PJRT_CallbackError)(PJRT_Error_Code, const char *, size_t);

typedef struct PJRT_SendCallbackInfo {
    int64_t channel_id;
    void *user_arg;
    PJRT_Error *(*send_callback)(PJRT_Chunk *, PJRT_CallbackError *, size_t, bool, void *);
} PJRT_SendCallbackInfo;

typedef struct PJRT_RecvCallbackInfo {
    int64_t channel_id;
    void *user_arg;
    void (*recv_callback)(PJRT_CopyToDeviceStream *, void *);
} PJRT_RecvCallbackInfo;

/* clang-format off */
PJRT_STRUCT(ExecuteOptions, PJRT_SendCallbackInfo **send_callbacks;
    PJRT_RecvCallbackInfo **recv_callbacks; size_t num_send_ops; size_t num_recv_ops; int launch_id;
    const int64_t *non_donatable_input_indices; size_t num_non_donatable_input_indices;);
/* clang-format on */

#define PJRT_DECLARE_ARGS(name) struct PJRT_##name##_Args;
#define PJRT_DECLARE_SLOT(name) PJRT_Error *(*PJRT_##name)(struct PJRT_##name##_Args *);

PJRT_DECLARE_ARGS(Error_Destroy)
PJRT_DECLARE_ARGS(Error_Message)
PJRT_SLOTS(PJRT_DECLARE_ARGS)

typedef struct PJRT_Api {
    size_t struct_size;
    void *extension_start;
    PJRT_Api_Version pjrt_api_version;
    void (*PJRT_Error_Destroy)(struct PJRT_Error_Destroy_Args *);
    void (*PJRT_Error_Message)(struct PJRT_Error_Message_Args *);
    PJRT_SLOTS(PJRT_DECLARE_SLOT)
} PJRT_Api;
