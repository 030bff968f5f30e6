#include "virtual/plugin/inspection.h"

#include "pjrt/failure.h"

#include <string.h>

/* These two are laid out as in XLA's inspect_sharding.h. */
struct report {
    const char *sharding; /* a serialized OpSharding */
    size_t sharding_size;
    const char *problem;
    void *problem_storage;
    void (*free_problem)(struct report *report);
};

struct inspector {
    void (*call)(void *context, struct report *report);
    void *context;
};

/* Pairs of (bytes inspector, bytes sharding). */
PJRT_Error *inspection_report(struct bytes inspections)
{
    struct frame frame = {.next = inspections.data, .left = inspections.size};
    while (frame.left > 0) {
        struct inspector inspector;
        struct report report = {0};
        size_t size;
        const char *address = frame_bytes(&frame, &size);
        report.sharding = frame_bytes(&frame, &report.sharding_size);
        if (frame.malformed || size != sizeof inspector) {
            return failure_create(PJRT_Error_Code_INVALID_ARGUMENT,
                                  "The custom call InspectSharding names no callback.");
        }
        memcpy(&inspector, address, size);
        inspector.call(inspector.context, &report);
        if (report.problem) {
            PJRT_Error *error = failure_create(
                PJRT_Error_Code_INTERNAL, "Error calling inspect_sharding: %s", report.problem);
            report.free_problem(&report);
            return error;
        }
    }
    return NULL;
}
