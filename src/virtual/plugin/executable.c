/* PJRT's calls for compiling, saving and inspecting programs. */
#include "virtual/plugin/table.h"

#include "pjrt/failure.h"
#include "virtual/plugin/inspection.h"

#include <stdlib.h>
#include <string.h>

static PJRT_Error *load(PJRT_Client *client, struct program_source source,
                        PJRT_LoadedExecutable **executable)
{
    PJRT_LoadedExecutable *loaded = calloc(1, sizeof *loaded);
    if (!loaded)
        return failure_out_of_memory();
    PJRT_Error *error = program_compile(client, source, &loaded->program);
    if (error)
        free(loaded);
    else
        *executable = loaded;
    return error;
}

static void unload(PJRT_LoadedExecutable *executable)
{
    if (executable)
        program_release(executable->program);
    free(executable);
}

static PJRT_Error *api_compile(PJRT_Client_Compile_Args *args)
{
    char format[PROGRAM_FORMAT_SIZE];
    struct bytes options = {args->compile_options, args->compile_options_size};
    struct program_source source = program_source_of(args->program, options, format);
    PJRT_Error *error = load(args->client, source, &args->executable);
    if (error)
        return error;
    error = inspection_report(args->executable->program->inspections);
    if (error) {
        unload(args->executable);
        args->executable = NULL;
    }
    return error;
}

static PJRT_Error *api_deserialize(PJRT_Executable_DeserializeAndLoad_Args *args)
{
    struct program_source source;
    struct bytes serialized = {args->serialized_executable, args->serialized_executable_size};
    PJRT_Error *error = program_parse_source(serialized, &source);
    if (error)
        return error;
    if (PJRT_HAS(args, overridden_serialized_compile_options_size) &&
        args->overridden_serialized_compile_options &&
        args->overridden_serialized_compile_options_size > 0) {
        source.options = (struct bytes){args->overridden_serialized_compile_options,
                                        args->overridden_serialized_compile_options_size};
    }
    return load(args->client, source, &args->loaded_executable);
}

static PJRT_Error *api_serialize(PJRT_Executable_Serialize_Args *args)
{
    struct buf saved = {0};
    PJRT_Error *error = program_save(args->executable, &saved);
    if (error) {
        buf_free(&saved);
        return error;
    }
    args->serialized_bytes = saved.data;
    args->serialized_bytes_size = saved.size;
    args->serialized_executable = saved.data;
    args->serialized_executable_deleter = free;
    return NULL;
}

/* Bytes that are lent out keep their program alive until this is called. */
static void return_bytes(void *program)
{
    program_release(program);
}

static PJRT_Error *api_compile_options(PJRT_Executable_GetCompileOptions_Args *args)
{
    args->serialized_bytes = args->executable->source.options.data;
    args->serialized_bytes_size = args->executable->source.options.size;
    args->serialized_compile_options = program_retain(args->executable);
    args->serialized_compile_options_deleter = return_bytes;
    return NULL;
}

static PJRT_Error *api_device_assignment(PJRT_LoadedExecutable_GetDeviceAssignment_Args *args)
{
    PJRT_Executable *program = args->executable->program;
    args->serialized_bytes = program->assignment.data;
    args->serialized_bytes_size = program->assignment.size;
    args->serialized_device_assignment = program_retain(program);
    args->serialized_device_assignment_deleter = return_bytes;
    return NULL;
}

static PJRT_Error *api_unload(PJRT_LoadedExecutable_Destroy_Args *args)
{
    unload(args->executable);
    return NULL;
}

static PJRT_Error *api_delete(PJRT_LoadedExecutable_Delete_Args *args)
{
    args->executable->is_deleted = true;
    return NULL;
}

static PJRT_Error *api_is_deleted(PJRT_LoadedExecutable_IsDeleted_Args *args)
{
    args->is_deleted = args->executable->is_deleted;
    return NULL;
}

static PJRT_Error *api_get_executable(PJRT_LoadedExecutable_GetExecutable_Args *args)
{
    args->executable = program_retain(args->loaded_executable->program);
    return NULL;
}

static PJRT_Error *api_devices(PJRT_LoadedExecutable_AddressableDevices_Args *args)
{
    args->addressable_devices = args->executable->program->devices;
    args->num_addressable_devices = args->executable->program->device_count;
    return NULL;
}

static PJRT_Error *api_logical_ids(PJRT_LoadedExecutable_AddressableDeviceLogicalIds_Args *args)
{
    args->addressable_device_logical_ids = args->executable->program->logical_ids;
    args->num_addressable_device_logical_ids = args->executable->program->device_count;
    return NULL;
}

static PJRT_Error *api_destroy(PJRT_Executable_Destroy_Args *args)
{
    program_release(args->executable);
    return NULL;
}

static PJRT_Error *api_name(PJRT_Executable_Name_Args *args)
{
    args->executable_name = args->executable->name;
    args->executable_name_size = strlen(args->executable_name);
    return NULL;
}

static PJRT_Error *api_fingerprint(PJRT_Executable_Fingerprint_Args *args)
{
    args->executable_fingerprint = args->executable->fingerprint;
    args->executable_fingerprint_size = strlen(args->executable_fingerprint);
    return NULL;
}

static PJRT_Error *api_replicas(PJRT_Executable_NumReplicas_Args *args)
{
    args->num_replicas = args->executable->replicas;
    return NULL;
}

static PJRT_Error *api_partitions(PJRT_Executable_NumPartitions_Args *args)
{
    args->num_partitions = args->executable->partitions;
    return NULL;
}

static PJRT_Error *api_output_count(PJRT_Executable_NumOutputs_Args *args)
{
    args->num_outputs = args->executable->outputs.count;
    return NULL;
}

static PJRT_Error *api_output_types(PJRT_Executable_OutputElementTypes_Args *args)
{
    args->output_types = args->executable->outputs.types;
    args->num_output_types = args->executable->outputs.count;
    return NULL;
}

static PJRT_Error *api_output_dimensions(PJRT_Executable_OutputDimensions_Args *args)
{
    args->num_outputs = args->executable->outputs.count;
    args->dims = args->executable->outputs.sizes;
    args->dim_sizes = args->executable->outputs.ranks;
    return NULL;
}

static PJRT_Error *api_output_memories(PJRT_Executable_OutputMemoryKinds_Args *args)
{
    args->num_outputs = args->executable->outputs.count;
    args->memory_kinds = args->executable->outputs.memory_names;
    args->memory_kind_sizes = args->executable->outputs.memory_name_sizes;
    return NULL;
}

static PJRT_Error *api_code_size(PJRT_Executable_SizeOfGeneratedCodeInBytes_Args *args)
{
    args->size_in_bytes = args->executable->bytes.code;
    return NULL;
}

static PJRT_Error *api_costs(PJRT_Executable_GetCostAnalysis_Args *args)
{
    args->num_properties = args->executable->cost_count;
    args->properties = args->executable->costs;
    return NULL;
}

static PJRT_Error *api_memory_stats(PJRT_Executable_GetCompiledMemoryStats_Args *args)
{
    size_t first = offsetof(PJRT_Executable_GetCompiledMemoryStats_Args, executable);
    first += sizeof(void *);
    memset((char *)args + first, 0, args->struct_size - first);

    const PJRT_Executable *program = args->executable;
    args->generated_code_size_in_bytes = program->bytes.code;
    args->argument_size_in_bytes = program->bytes.arguments;
    args->output_size_in_bytes = program->bytes.outputs;
    args->alias_size_in_bytes = program->bytes.aliased;
    args->temp_size_in_bytes = program->bytes.temporary;
    args->host_argument_size_in_bytes = program->host_bytes.arguments;
    args->host_output_size_in_bytes = program->host_bytes.outputs;
    args->host_alias_size_in_bytes = program->host_bytes.aliased;
    if (PJRT_HAS(args, peak_memory_in_bytes))
        args->peak_memory_in_bytes = program_buffer_bytes(program) + program->bytes.temporary;
    return NULL;
}

/* Called twice: for the size, then with room for the bytes. */
static PJRT_Error *api_optimized_program(PJRT_Executable_OptimizedProgram_Args *args)
{
    struct bytes optimized = args->executable->optimized;
    PJRT_Program *program = args->program;
    program->format = "hlo_with_config";
    program->format_size = strlen(program->format);
    if (!program->code)
        program->code_size = optimized.size;
    else if (program->code_size < optimized.size)
        return failure_create(PJRT_Error_Code_INVALID_ARGUMENT, "The program does not fit.");
    else
        memcpy(program->code, optimized.data, optimized.size);
    return NULL;
}

void executable_install(PJRT_Api *api)
{
    api->PJRT_Client_Compile = api_compile;
    api->PJRT_Executable_DeserializeAndLoad = api_deserialize;
    api->PJRT_Executable_Serialize = api_serialize;
    api->PJRT_Executable_GetCompileOptions = api_compile_options;
    api->PJRT_LoadedExecutable_GetDeviceAssignment = api_device_assignment;
    api->PJRT_LoadedExecutable_Destroy = api_unload;
    api->PJRT_LoadedExecutable_Delete = api_delete;
    api->PJRT_LoadedExecutable_IsDeleted = api_is_deleted;
    api->PJRT_LoadedExecutable_GetExecutable = api_get_executable;
    api->PJRT_LoadedExecutable_AddressableDevices = api_devices;
    api->PJRT_LoadedExecutable_AddressableDeviceLogicalIds = api_logical_ids;
    api->PJRT_Executable_Destroy = api_destroy;
    api->PJRT_Executable_Name = api_name;
    api->PJRT_Executable_Fingerprint = api_fingerprint;
    api->PJRT_Executable_NumReplicas = api_replicas;
    api->PJRT_Executable_NumPartitions = api_partitions;
    api->PJRT_Executable_NumOutputs = api_output_count;
    api->PJRT_Executable_OutputElementTypes = api_output_types;
    api->PJRT_Executable_OutputDimensions = api_output_dimensions;
    api->PJRT_Executable_OutputMemoryKinds = api_output_memories;
    api->PJRT_Executable_SizeOfGeneratedCodeInBytes = api_code_size;
    api->PJRT_Executable_GetCostAnalysis = api_costs;
    api->PJRT_Executable_GetCompiledMemoryStats = api_memory_stats;
    api->PJRT_Executable_OptimizedProgram = api_optimized_program;
}
