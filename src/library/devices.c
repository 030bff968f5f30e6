/* Numbers the job's devices, and says where this process stands among the others. */
#include "library/accelerator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct listed {
    PJRT_Device *handle;
    PJRT_DeviceDescription *description;
    int process;
    int id;
};

static slicerun_error *describe(const slicerun_accelerator *accelerator, PJRT_Device *handle,
                                struct listed *device)
{
    PJRT_Device_GetDescription_Args described = {.device = handle};
    TRY(CALL(accelerator, Device_GetDescription, &described));
    PJRT_DeviceDescription *description = described.device_description;
    PJRT_DeviceDescription_Id_Args id = {.device_description = description};
    PJRT_DeviceDescription_ProcessIndex_Args process = {.device_description = description};
    TRY(CALL(accelerator, DeviceDescription_Id, &id));
    TRY(CALL(accelerator, DeviceDescription_ProcessIndex, &process));
    *device = (struct listed){handle, description, process.process_index, id.id};
    return NULL;
}

static int by_process_and_id(const void *left, const void *right)
{
    const struct listed *a = left;
    const struct listed *b = right;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void take_coordinates(const PJRT_NamedValue *value, slicerun_device *facts)
{
    if (value->type != PJRT_NamedValue_kInt64List || value->name_size != strlen("coords") ||
        memcmp(value->name, "coords", value->name_size) != 0)
        return;
    facts->has_coordinates = true;
    for (size_t axis = 0; axis < COUNT_OF(facts->coordinates) && axis < value->value_size; axis++)
        facts->coordinates[axis] = (int)value->int64_array_value[axis];
}

static slicerun_error *add_local(slicerun_accelerator *accelerator, const struct listed *listed,
                                 int rank)
{
    if (accelerator->local_count == MAX_LOCAL_DEVICES) {
        return errors_create(SLICERUN_UNSUPPORTED, "a process may have at most %d devices",
                             MAX_LOCAL_DEVICES);
    }
    PJRT_DeviceDescription_Kind_Args kind = {.device_description = listed->description};
    PJRT_DeviceDescription_Attributes_Args all = {.device_description = listed->description};
    TRY(CALL(accelerator, DeviceDescription_Kind, &kind));
    TRY(CALL(accelerator, DeviceDescription_Attributes, &all));
    struct local_device *device = &accelerator->local[accelerator->local_count++];
    device->handle = listed->handle;
    device->facts = (slicerun_device){.rank = rank, .id = listed->id, .kind = device->kind};
    snprintf(device->kind, sizeof device->kind, "%.*s", (int)kind.device_kind_size,
             kind.device_kind);
    for (size_t i = 0; i < all.num_attributes; i++)
        take_coordinates(&all.attributes[i], &device->facts);
    return NULL;
}

static slicerun_error *number(slicerun_accelerator *accelerator, PJRT_Device *const *handles,
                              struct listed *devices)
{
    PJRT_Client_ProcessIndex_Args own = {.client = accelerator->client};
    TRY(CALL(accelerator, Client_ProcessIndex, &own));
    for (int i = 0; i < accelerator->device_count; i++)
        TRY(describe(accelerator, handles[i], &devices[i]));
    qsort(devices, (size_t)accelerator->device_count, sizeof *devices, by_process_and_id);
    for (int rank = 0; rank < accelerator->device_count; rank++) {
        accelerator->ids[rank] = devices[rank].id;
        accelerator->process_count +=
            rank == 0 || devices[rank].process != devices[rank - 1].process;
        if (devices[rank].process == own.process_index) {
            accelerator->process_index = accelerator->process_count - 1;
            TRY(add_local(accelerator, &devices[rank], rank));
        }
    }
    if (accelerator->local_count == 0)
        return errors_create(SLICERUN_NOT_FOUND, "the plugin gave this process no device");
    return NULL;
}

slicerun_error *devices_list(slicerun_accelerator *accelerator)
{
    PJRT_Client_Devices_Args all = {.client = accelerator->client};
    TRY(CALL(accelerator, Client_Devices, &all));
    accelerator->device_count = (int)all.num_devices;
    accelerator->ids = calloc(all.num_devices + 1, sizeof *accelerator->ids);
    struct listed *devices = calloc(all.num_devices + 1, sizeof *devices);
    slicerun_error *error = accelerator->ids && devices ? number(accelerator, all.devices, devices)
                                                        : errors_no_memory();
    free(devices);
    return error;
}

int slicerun_process_index(const slicerun_accelerator *accelerator)
{
    return accelerator ? accelerator->process_index : 0;
}

int slicerun_process_count(const slicerun_accelerator *accelerator)
{
    return accelerator ? accelerator->process_count : 0;
}

int slicerun_device_count(const slicerun_accelerator *accelerator)
{
    return accelerator ? accelerator->device_count : 0;
}

int slicerun_local_device_count(const slicerun_accelerator *accelerator)
{
    return accelerator ? accelerator->local_count : 0;
}

bool slicerun_is_main_process(const slicerun_accelerator *accelerator)
{
    return accelerator && accelerator->process_index == 0;
}

bool slicerun_is_local_main_process(const slicerun_accelerator *accelerator)
{
    return accelerator && accelerator->is_local_main;
}

const slicerun_device *slicerun_local_device(const slicerun_accelerator *accelerator, int index)
{
    bool exists = index >= 0 && index < slicerun_local_device_count(accelerator);
    return exists ? &accelerator->local[index].facts : NULL;
}

slicerun_range slicerun_split_between_processes(const slicerun_accelerator *accelerator,
                                                size_t count)
{
    if (!accelerator)
        return (slicerun_range){0, 0};
    size_t index = (size_t)accelerator->process_index;
    size_t each = count / (size_t)accelerator->process_count;
    size_t extra = count % (size_t)accelerator->process_count;
    size_t begin = index * each + (index < extra ? index : extra);
    return (slicerun_range){begin, begin + each + (index < extra)};
}
