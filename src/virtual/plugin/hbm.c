#include "virtual/plugin/hbm.h"

#include "base/text.h"
#include "pjrt/failure.h"

#define TEMPORARIES_ARE_ESTIMATED                                                                  \
    "The virtual TPU takes the size of temporaries from XLA's CPU compiler, so it is an estimate."

void hbm_init(struct hbm *hbm, int64_t limit)
{
    *hbm = (struct hbm){.limit = limit, .lock = PTHREAD_MUTEX_INITIALIZER};
}

PJRT_Error *hbm_reserve(struct hbm *hbm, int64_t bytes, int64_t temporary)
{
    struct hbm_usage *usage = &hbm->usage;
    pthread_mutex_lock(&hbm->lock);
    int64_t available = hbm->limit - usage->in_use;
    bool is_granted = hbm->may_overflow || bytes + temporary <= available;
    if (is_granted) {
        usage->in_use += bytes;
        usage->allocations++;
        if (usage->peak < usage->in_use + temporary)
            usage->peak = usage->in_use + temporary;
        if (usage->largest < bytes)
            usage->largest = bytes;
    }
    pthread_mutex_unlock(&hbm->lock);

    if (is_granted)
        return NULL;
    if (bytes > available) {
        return failure_create(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                              "Error allocating device buffer: Attempting to allocate %s. That was "
                              "not possible. There are %s free.; (0x0x0_HBM0)",
                              text_from_bytes(bytes).text, text_from_bytes(available).text);
    }
    return failure_create(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                          "Error loading program: Attempting to reserve %s at the bottom of "
                          "memory. That was not possible. There are %s free. %s",
                          text_from_bytes(temporary).text, text_from_bytes(available - bytes).text,
                          TEMPORARIES_ARE_ESTIMATED);
}

void hbm_release(struct hbm *hbm, int64_t bytes)
{
    pthread_mutex_lock(&hbm->lock);
    hbm->usage.in_use -= bytes;
    pthread_mutex_unlock(&hbm->lock);
}

struct hbm_usage hbm_usage(struct hbm *hbm)
{
    pthread_mutex_lock(&hbm->lock);
    struct hbm_usage usage = hbm->usage;
    pthread_mutex_unlock(&hbm->lock);
    return usage;
}

PJRT_Error *hbm_check_program(int64_t limit, int64_t buffers, int64_t temporary)
{
    int64_t needed = buffers + temporary;
    if (needed <= limit)
        return NULL;
    return failure_create(PJRT_Error_Code_RESOURCE_EXHAUSTED,
                          "XLA:TPU compile permanent error. Ran out of memory in memory space hbm. "
                          "Used %s of %s hbm. Exceeded hbm capacity by %s.\n"
                          "Arguments and results take %s and temporaries %s. %s",
                          text_from_bytes(needed).text, text_from_bytes(limit).text,
                          text_from_bytes(needed - limit).text, text_from_bytes(buffers).text,
                          text_from_bytes(temporary).text, TEMPORARIES_ARE_ESTIMATED);
}
