#include "rehearse/report.h"

#include "rehearse/assessment.h"
#include "topology/rates.h"

#include <math.h>

/* From the device to Python and back, in which the device has nothing to do. */
static const double READ_SECONDS[BOUND_COUNT] = {[LOW] = 0, [LIKELY] = 300e-6, [HIGH] = 2e-3};

struct byte_count assessed_size(double bytes)
{
    return text_from_bytes((int64_t)fmin(bytes, 0x1p62));
}

static void time_step(struct assessment *a)
{
    const struct replay *replay = &a->replay;
    const struct generation *generation = replay->hardware.shape.generation;
    const struct rates *rates = generation_rates(generation);
    /* Where each process has one device, only the programs with collectives name the others. */
    double devices = 1;
    for (const struct launched *p = replay->programs; p < replay->programs + replay->program_count;
         p++) {
        timing_add(&a->step, &p->program->timing, p->step_launches);
        if (p->step_launches > 0)
            devices = fmax(devices, p->program->devices);
    }
    for (int bound = LOW; bound < BOUND_COUNT; bound++)
        a->step.seconds[bound][BY_HOST] += replay->reads * READ_SECONDS[bound] +
                                           (bound == LOW ? 0 : replay->copied_bytes / rates->host);
    for (int limit = 0; limit < LIMIT_COUNT; limit++) {
        if (a->step.seconds[LIKELY][limit] > a->step.seconds[LIKELY][a->limit])
            a->limit = limit;
    }
    a->flops = a->step.flops * devices;
    double chips = shape_chips(&replay->hardware.shape) * replay->hardware.slices;
    a->share_of_peak = a->flops / (timing_total(&a->step, LIKELY) * chips * rates->matrix);
}

static double host_bytes(const struct assessment *a)
{
    const struct replay *replay = &a->replay;
    double offloaded = 0;
    for (size_t i = 0; i < replay->program_count; i++)
        offloaded = fmax(offloaded, replay->programs[i].program->offloaded_bytes);
    double devices = shape_devices(&replay->hardware.shape);
    return (double)a->rehearsal->host_bytes +
           (replay->pinned_bytes + offloaded) * devices / shape_hosts(&replay->hardware.shape);
}

int rehearsal_report(const struct rehearsal *rehearsal, bool as_json, struct buf *out,
                     struct error *err)
{
    SCOPED_ARENA arena = {0};
    struct assessment a = {.rehearsal = rehearsal};
    if (replay_read(&arena, rehearsal, &a.replay, err) < 0)
        return -1;
    a.memory = memory_assess(&arena, &a.replay);
    time_step(&a);
    a.host_bytes = host_bytes(&a);
    strings_extend(&arena, &a.notes, rehearsal->notes);
    assessment_add_advice(&arena, &a);
    assessment_add_pitfalls(&arena, &a);
    if (as_json)
        assessment_append_json(out, &a);
    else
        assessment_append_text(&arena, out, &a);
    return 0;
}
