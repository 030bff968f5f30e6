#include "virtual/plugin/topology.h"

#include "base/hash.h"
#include "virtual/plugin/described.h"
#include "virtual/plugin/device.h"

#include <string.h>

static PJRT_Error *api_platform_name(PJRT_TopologyDescription_PlatformName_Args *args)
{
    args->platform_name = PLATFORM_NAME;
    args->platform_name_size = strlen(PLATFORM_NAME);
    return NULL;
}

static PJRT_Error *api_platform_version(PJRT_TopologyDescription_PlatformVersion_Args *args)
{
    args->platform_version = args->topology->description;
    args->platform_version_size = strlen(args->platform_version);
    return NULL;
}

static PJRT_Error *api_devices(PJRT_TopologyDescription_GetDeviceDescriptions_Args *args)
{
    args->descriptions = args->topology->devices;
    args->num_descriptions = args->topology->device_count;
    return NULL;
}

static PJRT_Error *api_attributes(PJRT_TopologyDescription_Attributes_Args *args)
{
    args->attributes = NULL;
    args->num_attributes = 0;
    return NULL;
}

static PJRT_Error *api_serialize(PJRT_TopologyDescription_Serialize_Args *args)
{
    args->serialized_bytes = args->topology->description;
    args->serialized_bytes_size = strlen(args->serialized_bytes);
    args->serialized_topology = args->topology;
    args->serialized_topology_deleter = keep_borrowed_bytes;
    return NULL;
}

static PJRT_Error *api_fingerprint(PJRT_TopologyDescription_Fingerprint_Args *args)
{
    const char *description = args->topology->description;
    args->fingerprint = hash_bytes(HASH_START, description, strlen(description));
    return NULL;
}

void topology_install(PJRT_Api *api)
{
    described_install(api);
    api->PJRT_TopologyDescription_PlatformName = api_platform_name;
    api->PJRT_TopologyDescription_PlatformVersion = api_platform_version;
    api->PJRT_TopologyDescription_GetDeviceDescriptions = api_devices;
    api->PJRT_TopologyDescription_Attributes = api_attributes;
    api->PJRT_TopologyDescription_Serialize = api_serialize;
    api->PJRT_TopologyDescription_Fingerprint = api_fingerprint;
}
