#include "base/json.h"
#include "rehearse/assessment.h"

static const char *const BOUNDS[BOUND_COUNT] = {"low", "likely", "high"};
static const char *const LIMITS[LIMIT_COUNT] = {"arithmetic", "memory", "links", "host"};
static const char *const PARTS[PART_COUNT] = {"resident", "results", "gradients", "gathered",
                                              "activations"};

static void put_whole(struct buf *out, const char *key, double value)
{
    json_put_if(out, key, true, "%.0f", value);
}

static void put_real(struct buf *out, const char *key, double value)
{
    json_put_if(out, key, true, "%.6g", value);
}

static void put_object(struct buf *out, const char *key, const char *const *names,
                       const double *values, size_t count,
                       void (*put)(struct buf *, const char *, double))
{
    json_open(json_line(out, 1), key, '{');
    for (size_t i = 0; i < count; i++)
        put(out, names[i], values[i]);
    buf_putc(out, '}');
}

static void put_memory(struct buf *out, const struct assessment *a)
{
    const struct memory_use *use = &a->memory;
    json_put_text(json_line(out, 1), "verdict", memory_verdict_name(use->verdict));
    put_whole(out, "hbm_bytes_per_device", use->limit);
    put_whole(out, "resident_bytes", a->replay.resident_bytes);
    put_whole(out, "host_bytes", a->host_bytes);
    put_object(out, "peak_bytes", BOUNDS, use->peak, BOUND_COUNT, put_whole);
    put_object(out, "peak_parts", PARTS, use->parts, PART_COUNT, put_whole);
    json_open(json_line(out, 1), "largest_arrays", '[');
    for (const struct array_group *g = use->largest; g < use->largest + use->largest_count; g++) {
        json_open(json_line(out, 2), NULL, '{');
        json_put_text(out, "shape", g->shape);
        put_whole(out, "count", g->count);
        put_whole(out, "bytes", g->bytes);
        json_put_text(out, "part", PARTS[g->part]);
        json_put_text(out, "source", *g->origin ? g->origin : NULL);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_time(struct buf *out, const struct assessment *a)
{
    double totals[BOUND_COUNT];
    for (int bound = LOW; bound < BOUND_COUNT; bound++)
        totals[bound] = timing_total(&a->step, bound);
    put_object(out, "step_seconds", BOUNDS, totals, BOUND_COUNT, put_real);
    put_object(out, "step_parts", LIMITS, a->step.seconds[LIKELY], LIMIT_COUNT, put_real);
    json_put_text(json_line(out, 1), "limited_by", LIMITS[a->limit]);
    put_real(out, "share_of_peak", a->share_of_peak);
    put_whole(out, "programs_per_step", a->replay.launches);
    put_whole(json_line(out, 1), "flops_per_step", a->flops);
    put_whole(out, "flops_per_device", a->step.flops);
    put_whole(out, "collective_bytes_per_step", a->step.collective_bytes);
}

static void put_advice(struct buf *out, const struct assessment *a)
{
    json_open(json_line(out, 1), "smallest_slices", '[');
    for (size_t i = 0; i < a->slice_count; i++) {
        json_open(json_line(out, 2), NULL, '{');
        json_put_text(out, "accelerator_type", a->slices[i].type.text);
        put_whole(out, "peak_bytes", a->slices[i].peak_bytes);
        json_put_text(out, "same_batch", a->slices[i].splits_batch ? "global" : "per_device");
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
    json_put_strings(json_line(out, 1), "remedies", a->remedies);
    json_open(json_line(out, 1), "findings", '[');
    for (size_t i = 0; i < a->pitfall_count; i++) {
        json_open(json_line(out, 2), NULL, '{');
        json_put_text(out, "kind", a->pitfalls[i].kind);
        json_put_text(out, "message", a->pitfalls[i].message);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void assessment_append_json(struct buf *out, const struct assessment *a)
{
    const struct hardware *hardware = &a->replay.hardware;
    json_open(out, NULL, '{');
    json_put_int(out, "report_version", 1);
    json_put_text(out, "accelerator_type", shape_type(&hardware->shape).text);
    json_put_int(out, "slices", hardware->slices);
    json_put_int(out, "num_devices", hardware_devices(hardware));
    put_memory(out, a);
    put_time(out, a);
    put_advice(out, a);
    json_put_strings(json_line(out, 1), "notes", a->notes);
    buf_puts(out, "}\n");
}
