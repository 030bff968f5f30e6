#include "estimate/report.h"

#include "base/escape.h"
#include "estimate/fit_words.h"

#include <math.h>
#include <string.h>

enum { BAR_WIDTH = 20 };

static const char *const VERDICTS[] = {[VERDICT_TOO_LARGE] = "too large",
                                       [VERDICT_UNLIKELY] = "depends: unlikely",
                                       [VERDICT_LIKELY] = "depends: likely",
                                       [VERDICT_TIGHT] = "tight",
                                       [VERDICT_FITS] = "fits"};

static const char *with_commas(struct arena *arena, int64_t number)
{
    const char *digits = arena_printf(arena, "%lld", (long long)number);
    SCOPED_BUF text = {0};
    for (size_t left = strlen(digits); left > 0; left--) {
        buf_putc(&text, *digits++);
        if (left > 1 && left % 3 == 1)
            buf_putc(&text, ',');
    }
    return arena_copy_buf(arena, &text);
}

static void put_model(struct arena *arena, struct buf *out, const struct estimate *e)
{
    const struct model *model = e->scenario.model;
    const char *kind = model->architecture ? model->architecture : model->type;
    buf_printf(out, "%s: %s%s parameters", escape_controls(arena, model->name),
               model->is_exact ? "" : "about ", with_commas(arena, model->parameters));
    if (kind)
        buf_printf(out, " (%s)", escape_controls(arena, kind));
    buf_printf(out, "\n\n%-9s %14s %11s %20s\n", "dtype", "Largest Layer", "Total Size",
               "Training using Adam");
    for (const struct dtype_row *row = e->rows; row < e->rows + e->row_count; row++) {
        struct byte_count layer = fit_size(row->largest_layer);
        struct byte_count training = fit_size(row->training);
        buf_printf(out, "%-9s %14s %11s %20s\n", row->dtype,
                   row->largest_layer > 0 ? layer.text : "unknown", fit_size(row->total).text,
                   row->training > 0 ? training.text : "N/A");
    }
}

static void put_question(struct buf *out, const struct estimate *e)
{
    const struct scenario *s = &e->scenario;
    if (e->type) {
        buf_printf(out, "\nOn a %s%s: %d device%s with %s of usable HBM each\n",
                   e->is_virtual ? "virtual " : "", e->type, s->hardware.devices,
                   text_plural(s->hardware.devices), fit_size(s->hardware.hbm).text);
    } else {
        buf_puts(out, "\nOn one device, since no TPU was found or named (--accelerator-type)\n");
    }
    buf_printf(out, "Batch %d per device, length %d, %s, %s%s\n", s->work.batch, s->work.length,
               precision_name(s->work.precision), s->work.optimizer->name,
               s->work.has_attention_kernel ? ", flash attention" : "");
}

/* A letter for each part. What lies beyond the device's HBM is cut off, and marked with ">". */
static void put_bar(struct buf *out, const struct footprint *f, double hbm)
{
    const double parts[] = {f->weights, f->gradients, f->optimizer, f->activations,
                            footprint_transient(f)};
    int drawn = 0;
    double sum = 0;
    buf_puts(out, "  [");
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        sum += parts[i];
        for (; drawn < BAR_WIDTH && drawn + 0.5 < BAR_WIDTH * sum / hbm; drawn++)
            buf_putc(out, "WGOAT"[i]);
    }
    buf_printf(out, "%*s%c %4.0f%% (%.0f to %.0f) %s", BAR_WIDTH - drawn, "",
               footprint_fits(f) ? ']' : '>', ceil(100 * f->total / hbm), ceil(100 * f->low / hbm),
               ceil(100 * f->high / hbm), VERDICTS[f->verdict]);
}

static void put_plans(struct arena *arena, struct buf *out, const struct estimate *e)
{
    static const char ROW[] = "%-26s %8s %9s %9s %11s %9s %8s";
    buf_putc(out, '\n');
    buf_printf(out, ROW, "per device", "Weights", "Gradients", "Optimizer", "Activations",
               "Transient", "total");
    for (const struct footprint *f = e->plans; f < e->plans + MEMORY_PLAN_COUNT; f++) {
        if (e->scenario.hardware.devices == 1 && f->plan.sharding != SHARDING_REPLICATED)
            continue;
        buf_putc(out, '\n');
        buf_printf(out, ROW, fit_plan_name(arena, f->plan), fit_size(f->weights).text,
                   fit_size(f->gradients).text, fit_size(f->optimizer).text,
                   fit_size(f->activations).text, fit_size(footprint_transient(f)).text,
                   fit_size(f->total).text);
    }
    buf_puts(out, e->type ? "\n\n" : "\n");
    for (const struct footprint *f = e->plans; e->type && f < e->plans + MEMORY_PLAN_COUNT; f++) {
        if (e->scenario.hardware.devices == 1 && f->plan.sharding != SHARDING_REPLICATED)
            continue;
        buf_printf(out, "%-26s", fit_plan_name(arena, f->plan));
        put_bar(out, f, e->scenario.hardware.hbm);
        buf_putc(out, '\n');
    }
}

static void put_host(struct buf *out, const struct estimate *e)
{
    const struct hardware *h = &e->scenario.hardware;
    double copy = fit_host_copy(&e->scenario);
    buf_printf(out, "\nHost RAM to load it: %s", fit_size(copy * h->host_devices).text);
    if (h->host_devices > 1)
        buf_printf(out, " (%d copies in %d processes)", h->host_devices, h->host_processes);
    if (h->host_devices > 1 && !e->scenario.is_torch_tpu)
        buf_printf(out, ", or %s with --shard", fit_size(copy).text);
    if (h->host_ram > 0)
        buf_printf(out, "; a host has %s", fit_size(h->host_ram).text);
    buf_puts(out, ".\n");
    if (h->host_ram > 0 && copy > h->host_ram)
        buf_puts(out, "Not even one copy fits in a host's RAM, so loading will fail.\n");
}

static void put_recommendation(struct arena *arena, struct buf *out, const struct estimate *e)
{
    const struct scenario *s = &e->scenario;
    buf_printf(out, "\nRecommended: %s, at %s.\n", fit_plan_name(arena, e->best.plan),
               fit_usage(arena, &e->best, s->hardware.hbm));
    int largest = fit_largest_batch(s, e->best.plan, VERDICT_LIKELY);
    int roomy = fit_largest_batch(s, e->best.plan, VERDICT_FITS);
    if (largest > 0) {
        buf_printf(out, "Its largest batch is %d per device", largest);
        if (roomy > 0 && roomy < largest)
            buf_printf(out, ", or %d with room to spare", roomy);
        buf_puts(out, ".\n");
    }
    buf_printf(out, "\n    %s\n", escape_controls(arena, e->command));
}

static void put_ways_out(struct arena *arena, struct buf *out, const struct estimate *e)
{
    buf_putc(out, '\n');
    if (e->type)
        buf_printf(out, "No plan %s this %s. ",
                   e->best.verdict == VERDICT_TOO_LARGE ? "fits" : "is likely to fit", e->type);
    buf_puts(out, e->offer_count ? "The smallest slices that would do:\n"
                                 : "No single slice would do.\n");
    for (const struct slice_offer *o = e->offers; o && o < e->offers + e->offer_count; o++)
        buf_printf(out, "  %-14s %-27s %s\n", o->type.text, fit_plan_name(arena, o->footprint.plan),
                   fit_usage(arena, &o->footprint, o->hbm));
    if (e->remedies.count)
        buf_printf(out, "It would fit here with any one of these:\n  %s\n",
                   strings_join(arena, e->remedies, "\n  "));
}

static void put_caveats(struct arena *arena, struct buf *out, const struct estimate *e)
{
    buf_putc(out, '\n');
    if (e->exact.count)
        buf_printf(out, "Exact: %s. ", strings_join(arena, e->exact, ", "));
    buf_printf(out, "Estimated: %s.\n", strings_join(arena, e->estimated, ", "));
    buf_printf(out,
               "Each range runs from what no compiler could avoid to all that autograd saves.\n"
               "A TPU compiler's padding and temporaries are not counted, so over %d%% is tight.\n"
               "`slicerun rehearse` gives the figures of your script itself.\n",
               TIGHT_PERCENT);
    for (size_t i = 0; i < e->notes.count; i++)
        buf_printf(out, "%s\n", escape_controls(arena, e->notes.items[i]));
}

void estimate_append_text(struct arena *arena, struct buf *out, const struct estimate *estimate)
{
    put_model(arena, out, estimate);
    put_question(out, estimate);
    put_plans(arena, out, estimate);
    put_host(out, estimate);
    if (estimate->command)
        put_recommendation(arena, out, estimate);
    else
        put_ways_out(arena, out, estimate);
    put_caveats(arena, out, estimate);
}
