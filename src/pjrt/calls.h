/* The arguments of the PJRT functions that slicerun uses. A struct may stop short of the
 * upstream one, after the last field that matters here. */
#pragma once

#include "pjrt/abi.h"

#define PJRT_CALL(name, ...) PJRT_STRUCT(name##_Args, __VA_ARGS__)

/* clang-format off */
PJRT_CALL(Error_Destroy, PJRT_Error *error;);
PJRT_CALL(Error_Message, const PJRT_Error *error; const char *message; size_t message_size;);
PJRT_CALL(Error_GetCode, const PJRT_Error *error; PJRT_Error_Code code;);
PJRT_CALL(Plugin_Initialize, );
PJRT_CALL(Plugin_Attributes, const PJRT_NamedValue *attributes; size_t num_attributes;);

PJRT_CALL(Event_Destroy, PJRT_Event *event;);
PJRT_CALL(Event_IsReady, PJRT_Event *event; bool is_ready;);
PJRT_CALL(Event_Error, PJRT_Event *event;);
PJRT_CALL(Event_Await, PJRT_Event *event;);
PJRT_CALL(Event_OnReady, PJRT_Event *event; void (*callback)(PJRT_Error *, void *);
    void *user_arg;);

PJRT_CALL(Client_Create, const PJRT_NamedValue *create_options; size_t num_options;
    void *kv_get_callback; void *kv_get_user_arg; void *kv_put_callback; void *kv_put_user_arg;
    PJRT_Client *client;);
PJRT_CALL(Client_Destroy, PJRT_Client *client;);
PJRT_CALL(Client_PlatformName, PJRT_Client *client; const char *platform_name;
    size_t platform_name_size;);
PJRT_CALL(Client_PlatformVersion, PJRT_Client *client; const char *platform_version;
    size_t platform_version_size;);
PJRT_CALL(Client_ProcessIndex, PJRT_Client *client; int process_index;);
PJRT_CALL(Client_TopologyDescription, PJRT_Client *client; PJRT_TopologyDescription *topology;);
PJRT_CALL(Client_Devices, PJRT_Client *client; PJRT_Device *const *devices; size_t num_devices;);
PJRT_CALL(Client_AddressableDevices, PJRT_Client *client; PJRT_Device *const *addressable_devices;
    size_t num_addressable_devices;);
PJRT_CALL(Client_AddressableMemories, PJRT_Client *client;
    PJRT_Memory *const *addressable_memories; size_t num_addressable_memories;);
PJRT_CALL(Client_LookupDevice, PJRT_Client *client; int id; PJRT_Device *device;);
PJRT_CALL(Client_LookupAddressableDevice, PJRT_Client *client; int local_hardware_id;
    PJRT_Device *addressable_device;);
PJRT_CALL(Client_DefaultDeviceAssignment, PJRT_Client *client; int num_replicas;
    int num_partitions; size_t default_assignment_size; int *default_assignment;);
PJRT_CALL(Client_Compile, PJRT_Client *client; const PJRT_Program *program;
    const char *compile_options; size_t compile_options_size; PJRT_LoadedExecutable *executable;);
PJRT_CALL(Client_BufferFromHostBuffer, PJRT_Client *client; const void *data;
    PJRT_Buffer_Type type; const int64_t *dims; size_t num_dims; const int64_t *byte_strides;
    size_t num_byte_strides; int host_buffer_semantics; PJRT_Device *device; PJRT_Memory *memory;
    PJRT_Buffer_MemoryLayout *device_layout; PJRT_Event *done_with_host_buffer;
    PJRT_Buffer *buffer;);

PJRT_CALL(Compile, const PJRT_TopologyDescription *topology; const PJRT_Program *program;
    const char *compile_options; size_t compile_options_size; PJRT_Client *client;
    PJRT_Executable *executable;);

PJRT_CALL(TopologyDescription_Create, const char *topology_name; size_t topology_name_size;
    const PJRT_NamedValue *create_options; size_t num_options;
    PJRT_TopologyDescription *topology;);
PJRT_CALL(TopologyDescription_Destroy, PJRT_TopologyDescription *topology;);
PJRT_CALL(TopologyDescription_PlatformName, const PJRT_TopologyDescription *topology;
    const char *platform_name; size_t platform_name_size;);
PJRT_CALL(TopologyDescription_PlatformVersion, PJRT_TopologyDescription *topology;
    const char *platform_version; size_t platform_version_size;);
PJRT_CALL(TopologyDescription_GetDeviceDescriptions, const PJRT_TopologyDescription *topology;
    PJRT_DeviceDescription *const *descriptions; size_t num_descriptions;);
PJRT_CALL(TopologyDescription_Attributes, PJRT_TopologyDescription *topology;
    const PJRT_NamedValue *attributes; size_t num_attributes;);
PJRT_CALL(TopologyDescription_Serialize, PJRT_TopologyDescription *topology;
    const char *serialized_bytes; size_t serialized_bytes_size; void *serialized_topology;
    void (*serialized_topology_deleter)(void *););
PJRT_CALL(TopologyDescription_Fingerprint, const PJRT_TopologyDescription *topology;
    uint64_t fingerprint;);

PJRT_CALL(DeviceDescription_Id, PJRT_DeviceDescription *device_description; int id;);
PJRT_CALL(DeviceDescription_ProcessIndex, PJRT_DeviceDescription *device_description;
    int process_index;);
PJRT_CALL(DeviceDescription_Attributes, PJRT_DeviceDescription *device_description;
    size_t num_attributes; const PJRT_NamedValue *attributes;);
PJRT_CALL(DeviceDescription_Kind, PJRT_DeviceDescription *device_description;
    const char *device_kind; size_t device_kind_size;);
PJRT_CALL(DeviceDescription_DebugString, PJRT_DeviceDescription *device_description;
    const char *debug_string; size_t debug_string_size;);
PJRT_CALL(DeviceDescription_ToString, PJRT_DeviceDescription *device_description;
    const char *to_string; size_t to_string_size;);

PJRT_CALL(Device_GetDescription, PJRT_Device *device; PJRT_DeviceDescription *device_description;);
PJRT_CALL(Device_GetAttributes, PJRT_Device *device; const PJRT_NamedValue *attributes;
    size_t num_attributes; void *device_attributes; void (*attributes_deleter)(void *););
PJRT_CALL(Device_IsAddressable, PJRT_Device *device; bool is_addressable;);
PJRT_CALL(Device_LocalHardwareId, PJRT_Device *device; int local_hardware_id;);
PJRT_CALL(Device_AddressableMemories, PJRT_Device *device; PJRT_Memory *const *memories;
    size_t num_memories;);
PJRT_CALL(Device_DefaultMemory, PJRT_Device *device; PJRT_Memory *memory;);
PJRT_CALL(Device_MemoryStats, PJRT_Device *device; int64_t bytes_in_use;
    int64_t peak_bytes_in_use; bool peak_bytes_in_use_is_set;
    int64_t num_allocs; bool num_allocs_is_set;
    int64_t largest_alloc_size; bool largest_alloc_size_is_set;
    int64_t bytes_limit; bool bytes_limit_is_set;);

PJRT_CALL(Memory_Id, PJRT_Memory *memory; int id;);
PJRT_CALL(Memory_Kind, PJRT_Memory *memory; const char *kind; size_t kind_size;);
PJRT_CALL(Memory_Kind_Id, PJRT_Memory *memory; int kind_id;);
PJRT_CALL(Memory_DebugString, PJRT_Memory *memory; const char *debug_string;
    size_t debug_string_size;);
PJRT_CALL(Memory_ToString, PJRT_Memory *memory; const char *to_string; size_t to_string_size;);
PJRT_CALL(Memory_AddressableByDevices, PJRT_Memory *memory; PJRT_Device *const *devices;
    size_t num_devices;);

PJRT_CALL(Executable_Destroy, PJRT_Executable *executable;);
PJRT_CALL(Executable_Name, PJRT_Executable *executable; const char *executable_name;
    size_t executable_name_size;);
PJRT_CALL(Executable_Fingerprint, PJRT_Executable *executable; const char *executable_fingerprint;
    size_t executable_fingerprint_size;);
PJRT_CALL(Executable_NumReplicas, PJRT_Executable *executable; size_t num_replicas;);
PJRT_CALL(Executable_NumPartitions, PJRT_Executable *executable; size_t num_partitions;);
PJRT_CALL(Executable_NumOutputs, PJRT_Executable *executable; size_t num_outputs;);
PJRT_CALL(Executable_OutputElementTypes, PJRT_Executable *executable;
    PJRT_Buffer_Type *output_types; size_t num_output_types;);
PJRT_CALL(Executable_OutputDimensions, PJRT_Executable *executable; size_t num_outputs;
    const int64_t *dims; const size_t *dim_sizes;);
PJRT_CALL(Executable_OutputMemoryKinds, PJRT_Executable *executable; size_t num_outputs;
    const char *const *memory_kinds; const size_t *memory_kind_sizes;);
PJRT_CALL(Executable_SizeOfGeneratedCodeInBytes, PJRT_Executable *executable;
    int64_t size_in_bytes;);
PJRT_CALL(Executable_GetCostAnalysis, PJRT_Executable *executable; size_t num_properties;
    const PJRT_NamedValue *properties;);
PJRT_CALL(Executable_GetCompiledMemoryStats, PJRT_Executable *executable;
    int64_t generated_code_size_in_bytes; int64_t argument_size_in_bytes;
    int64_t output_size_in_bytes; int64_t alias_size_in_bytes; int64_t temp_size_in_bytes;
    int64_t host_generated_code_size_in_bytes; int64_t host_argument_size_in_bytes;
    int64_t host_output_size_in_bytes; int64_t host_alias_size_in_bytes;
    int64_t host_temp_size_in_bytes; int64_t peak_memory_in_bytes;);
PJRT_CALL(Executable_OptimizedProgram, PJRT_Executable *executable; PJRT_Program *program;);
PJRT_CALL(Executable_Serialize, const PJRT_Executable *executable; const char *serialized_bytes;
    size_t serialized_bytes_size; void *serialized_executable;
    void (*serialized_executable_deleter)(void *););
PJRT_CALL(Executable_GetCompileOptions, PJRT_Executable *executable; const char *serialized_bytes;
    size_t serialized_bytes_size; void *serialized_compile_options;
    void (*serialized_compile_options_deleter)(void *););
PJRT_CALL(Executable_DeserializeAndLoad, PJRT_Client *client; const char *serialized_executable;
    size_t serialized_executable_size; PJRT_LoadedExecutable *loaded_executable;
    const char *overridden_serialized_compile_options;
    size_t overridden_serialized_compile_options_size;);

PJRT_CALL(LoadedExecutable_Destroy, PJRT_LoadedExecutable *executable;);
PJRT_CALL(LoadedExecutable_Delete, PJRT_LoadedExecutable *executable;);
PJRT_CALL(LoadedExecutable_IsDeleted, PJRT_LoadedExecutable *executable; bool is_deleted;);
PJRT_CALL(LoadedExecutable_GetExecutable, PJRT_LoadedExecutable *loaded_executable;
    PJRT_Executable *executable;);
PJRT_CALL(LoadedExecutable_AddressableDevices, PJRT_LoadedExecutable *executable;
    PJRT_Device *const *addressable_devices; size_t num_addressable_devices;);
PJRT_CALL(LoadedExecutable_AddressableDeviceLogicalIds, PJRT_LoadedExecutable *executable;
    PJRT_LogicalDeviceIds *addressable_device_logical_ids;
    size_t num_addressable_device_logical_ids;);
PJRT_CALL(LoadedExecutable_GetDeviceAssignment, PJRT_LoadedExecutable *executable;
    const char *serialized_bytes; size_t serialized_bytes_size; void *serialized_device_assignment;
    void (*serialized_device_assignment_deleter)(void *););
PJRT_CALL(LoadedExecutable_Execute, PJRT_LoadedExecutable *executable;
    PJRT_ExecuteOptions *options; PJRT_Buffer *const *const *argument_lists; size_t num_devices;
    size_t num_args; PJRT_Buffer **const *output_lists; PJRT_Event **device_complete_events;
    PJRT_Device *execute_device;);

PJRT_CALL(Buffer_Destroy, PJRT_Buffer *buffer;);
PJRT_CALL(Buffer_Delete, PJRT_Buffer *buffer;);
PJRT_CALL(Buffer_IsDeleted, PJRT_Buffer *buffer; bool is_deleted;);
PJRT_CALL(Buffer_IsOnCpu, PJRT_Buffer *buffer; bool is_on_cpu;);
PJRT_CALL(Buffer_ElementType, PJRT_Buffer *buffer; PJRT_Buffer_Type type;);
PJRT_CALL(Buffer_Dimensions, PJRT_Buffer *buffer; const int64_t *dims; size_t num_dims;);
PJRT_CALL(Buffer_UnpaddedDimensions, PJRT_Buffer *buffer; const int64_t *unpadded_dims;
    size_t num_dims;);
PJRT_CALL(Buffer_DynamicDimensionIndices, PJRT_Buffer *buffer; const size_t *dynamic_dim_indices;
    size_t num_dynamic_dims;);
PJRT_CALL(Buffer_GetMemoryLayout, PJRT_Buffer *buffer; PJRT_Buffer_MemoryLayout layout;);
PJRT_CALL(Buffer_OnDeviceSizeInBytes, PJRT_Buffer *buffer; size_t on_device_size_in_bytes;);
PJRT_CALL(Buffer_Device, PJRT_Buffer *buffer; PJRT_Device *device;);
PJRT_CALL(Buffer_Memory, PJRT_Buffer *buffer; PJRT_Memory *memory;);
PJRT_CALL(Buffer_ReadyEvent, PJRT_Buffer *buffer; PJRT_Event *event;);
PJRT_CALL(Buffer_UnsafePointer, PJRT_Buffer *buffer; uintptr_t buffer_pointer;);
PJRT_CALL(Buffer_ToHostBuffer, PJRT_Buffer *src; PJRT_Buffer_MemoryLayout *host_layout; void *dst;
    size_t dst_size; PJRT_Event *event;);
PJRT_CALL(Buffer_CopyToDevice, PJRT_Buffer *buffer; PJRT_Device *dst_device;
    PJRT_Buffer *dst_buffer;);
PJRT_CALL(Buffer_CopyToMemory, PJRT_Buffer *buffer; PJRT_Memory *dst_memory;
    PJRT_Buffer *dst_buffer;);

PJRT_CALL(CopyToDeviceStream_Destroy, PJRT_CopyToDeviceStream *stream;);
PJRT_CALL(CopyToDeviceStream_AddChunk, PJRT_CopyToDeviceStream *stream; PJRT_Chunk *chunk;
    PJRT_Event *transfer_complete;);
PJRT_CALL(CopyToDeviceStream_TotalBytes, PJRT_CopyToDeviceStream *stream; int64_t total_bytes;);
PJRT_CALL(CopyToDeviceStream_CurrentBytes, PJRT_CopyToDeviceStream *stream;
    int64_t current_bytes;);
PJRT_CALL(CopyToDeviceStream_GranuleSize, PJRT_CopyToDeviceStream *stream;
    int64_t granule_size_in_bytes;);
/* clang-format on */
