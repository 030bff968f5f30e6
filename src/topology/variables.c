#include "topology/variables.h"

#include "base/text.h"

static const char *placing_names[] = {"CLOUD_TPU_TASK_ID",       "TPU_CHIPS_PER_PROCESS_BOUNDS",
                                      "TPU_PROCESS_ADDRESSES",   "TPU_PROCESS_BOUNDS",
                                      "TPU_PROCESS_PORT",        "TPU_VISIBLE_CHIPS",
                                      "TPU_VISIBLE_DEVICES",     "PJRT_LOCAL_PROCESS_COUNT",
                                      "PJRT_LOCAL_PROCESS_RANK", NULL};

const struct strings PLACING_VARIABLES = {placing_names, COUNT_OF(placing_names) - 1};

bool variable_places_process(const char *name)
{
    return strings_contain(PLACING_VARIABLES, name);
}

bool variable_describes_slice(const char *name)
{
    return text_after(name, "MEGASCALE_") ||
           strings_contain(STRINGS("TPU_ACCELERATOR_TYPE", "TPU_CHIPS_PER_HOST_BOUNDS",
                                   "TPU_HOST_BOUNDS", "TPU_SKIP_MDS_QUERY", "TPU_TOPOLOGY",
                                   "TPU_TOPOLOGY_ALT", "TPU_TOPOLOGY_WRAP", "TPU_WORKER_HOSTNAMES",
                                   "TPU_WORKER_ID"),
                           name);
}
