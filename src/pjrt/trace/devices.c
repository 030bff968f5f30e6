/* Follows the process's client: its opening, its devices and their memory. */
#include "pjrt/trace/hooks.h"

#include "pjrt/shim/shim.h"
#include "pjrt/trace/ledger.h"

enum { SAMPLE_INTERVAL_NS = 100000000 };

struct device_list {
    PJRT_Client *client;
    size_t count;
    PJRT_Device *at[TRACE_MAX_DEVICES + 1]; /* one spare, for an insertion that overflows */
    uint64_t ids[TRACE_MAX_DEVICES + 1];
};

static struct device_list devices;
static uint64_t sampled_at_ns;

size_t devices_index(const PJRT_Device *device)
{
    for (size_t i = 0; i < devices.count; i++) {
        if (devices.at[i] == device)
            return i;
    }
    return 0;
}

bool devices_is_sample_due(uint64_t now_ns)
{
    if (now_ns < sampled_at_ns + SAMPLE_INTERVAL_NS)
        return false;
    sampled_at_ns = now_ns;
    return true;
}

static uint64_t larger(uint64_t a, int64_t b)
{
    return b > 0 && (uint64_t)b > a ? (uint64_t)b : a;
}

void devices_sample_hbm(void)
{
    ledger_lock();
    struct device_list list = devices;
    ledger_unlock();

    uint64_t in_use = 0;
    uint64_t peak = 0;
    uint64_t limit = 0;
    for (size_t i = 0; i < list.count; i++) {
        PJRT_Device_MemoryStats_Args stats = {.device = list.at[i]};
        if (!INNER_ASK(Device_MemoryStats, &stats))
            return;
        in_use = larger(in_use, stats.bytes_in_use);
        peak = larger(peak, stats.peak_bytes_in_use_is_set ? stats.peak_bytes_in_use
                                                           : stats.bytes_in_use);
        limit = larger(limit, stats.bytes_limit_is_set ? stats.bytes_limit : 0);
    }
    if (list.count == 0)
        return;

    uint64_t now_ns = trace_now_ns();
    struct trace_counts *counts = &ledger_lock()->counts;
    if (in_use != counts->hbm_in_use)
        ledger_add_span((struct trace_span){now_ns, now_ns, in_use, .kind = TRACE_HBM});
    counts->hbm_in_use = in_use;
    counts->hbm_peak = larger(counts->hbm_peak, (int64_t)peak);
    counts->hbm_limit = limit;
    ledger_unlock();
}

static uint64_t device_id(PJRT_Device *device)
{
    PJRT_Device_GetDescription_Args description = {.device = device};
    if (!INNER_ASK(Device_GetDescription, &description))
        return 0;
    PJRT_DeviceDescription_Id_Args id = {.device_description = description.device_description};
    return INNER_ASK(DeviceDescription_Id, &id) ? (uint64_t)id.id : 0;
}

static void insert_in_order(struct device_list *list, PJRT_Device *device)
{
    uint64_t id = device_id(device);
    size_t place = list->count;
    for (; place > 0 && list->ids[place - 1] > id; place--) {
        list->at[place] = list->at[place - 1];
        list->ids[place] = list->ids[place - 1];
    }
    list->at[place] = device;
    list->ids[place] = id;
    list->count += list->count < TRACE_MAX_DEVICES;
}

static void count_earlier_devices(const struct device_list *list, uint64_t *ordinals)
{
    PJRT_Client_Devices_Args all = {.client = list->client};
    if (!INNER_ASK(Client_Devices, &all))
        return;
    for (size_t other = 0; other < all.num_devices; other++) {
        uint64_t id = device_id(all.devices[other]);
        for (size_t i = 0; i < list->count; i++)
            ordinals[i] += id < list->ids[i];
    }
}

static void follow(PJRT_Client *client)
{
    PJRT_Client_AddressableDevices_Args own = {.client = client};
    if (!INNER_ASK(Client_AddressableDevices, &own))
        return;
    struct device_list list = {.client = client};
    for (size_t i = 0; i < own.num_addressable_devices; i++)
        insert_in_order(&list, own.addressable_devices[i]);
    uint64_t ordinals[TRACE_MAX_DEVICES] = {0};
    count_earlier_devices(&list, ordinals);
    PJRT_Client_ProcessIndex_Args process = {.client = client};
    INNER_ASK(Client_ProcessIndex, &process);

    struct trace_counts *counts = &ledger_lock()->counts;
    devices = list;
    for (size_t i = 0; i < list.count; i++)
        counts->loops[i].ordinal = ordinals[i];
    counts->process_index = (uint64_t)process.process_index;
    counts->first_device = list.ids[0];
    counts->devices = own.num_addressable_devices;
    ledger_unlock();
    devices_sample_hbm();
}

/* libtpu waits for the other hosts in this call as well as in the next. */
static PJRT_Error *initialize(PJRT_Plugin_Initialize_Args *args)
{
    ledger_enter(TRACE_OPEN);
    PJRT_Error *error = inner->PJRT_Plugin_Initialize(args);
    ledger_leave(TRACE_OPEN);
    return error;
}

static PJRT_Error *create_client(PJRT_Client_Create_Args *args)
{
    ledger_enter(TRACE_OPEN);
    PJRT_Error *error = inner->PJRT_Client_Create(args);
    if (!error)
        follow(args->client);
    ledger_leave(TRACE_OPEN);
    return error;
}

static PJRT_Error *destroy_client(PJRT_Client_Destroy_Args *args)
{
    devices_sample_hbm();
    ledger_lock();
    if (devices.client == args->client)
        devices = (struct device_list){0};
    ledger_unlock();
    return inner->PJRT_Client_Destroy(args);
}

void devices_intercept(PJRT_Api *api)
{
    INTERCEPT(api, Plugin_Initialize, initialize);
    INTERCEPT(api, Client_Create, create_client);
    INTERCEPT(api, Client_Destroy, destroy_client);
}
