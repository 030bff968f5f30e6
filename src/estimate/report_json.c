#include "estimate/report.h"

#include "base/json.h"
#include "base/text.h"

static void put_number(struct buf *out, const char *key, double value)
{
    json_put_if(out, key, true, "%.0f", value);
}

static void put_if_known(struct buf *out, const char *key, double value)
{
    json_put_if(out, key, value > 0, "%.0f", value);
}

static const char *verdict_name(enum verdict verdict)
{
    return verdict == VERDICT_TOO_LARGE ? "too_large"
           : verdict >= VERDICT_TIGHT   ? "fits"
                                        : "depends";
}

/* Leaves the object open. */
static void open_footprint(struct buf *out, const char *key, const struct footprint *f)
{
    json_open(out, key, '{');
    json_put_text(out, "sharding", sharding_name(f->plan.sharding));
    json_put_bool(out, "gradient_checkpointing", f->plan.checkpoints);
    put_number(out, "bytes_per_device", f->total);
    bool is_known = f->verdict != VERDICT_UNKNOWN;
    json_put_if(out, "fits", is_known, footprint_fits(f) ? "true" : "false");
    json_put_if(out, "tight", is_known, footprint_is_tight(f) ? "true" : "false");
    json_put_text(out, "verdict", is_known ? verdict_name(f->verdict) : NULL);
    json_open(out, "peak_bytes", '{');
    put_number(out, "low", f->low);
    put_number(out, "likely", f->total);
    put_number(out, "high", f->high);
    buf_putc(out, '}');
    put_number(out, "weights", f->weights);
    put_number(out, "gradients", f->gradients);
    put_number(out, "optimizer", f->optimizer);
    put_number(out, "activations", f->activations);
    put_number(out, "transient", footprint_transient(f));
    put_number(out, "gathered", f->gathered);
}

static void open_plan(struct buf *out, const char *key, const struct scenario *s,
                      const struct footprint *f)
{
    open_footprint(out, key, f);
    put_if_known(out, "largest_batch", fit_largest_batch(s, f->plan, VERDICT_LIKELY));
    put_if_known(out, "largest_roomy_batch", fit_largest_batch(s, f->plan, VERDICT_FITS));
    put_number(out, "host_bytes", fit_host_copy(s) * fit_host_copies(s, f->plan));
}

static void put_question(struct buf *out, const struct estimate *e)
{
    const struct scenario *s = &e->scenario;
    json_put_text(out, "accelerator_type", e->type);
    put_number(out, "num_devices", s->hardware.devices);
    put_if_known(out, "hbm_bytes_per_device", s->hardware.hbm);
    put_if_known(out, "host_ram", s->hardware.host_ram);
    put_number(out, "batch_size", s->work.batch);
    put_number(out, "sequence_length", s->work.length);
    json_put_text(out, "precision", precision_name(s->work.precision));
    json_put_text(out, "optimizer", s->work.optimizer->name);
    put_if_known(out, "adapter_parameters", fit_adapter_parameters(s));
}

static void put_rows(struct buf *out, const struct estimate *e)
{
    json_open(json_line(out, 1), "dtypes", '[');
    for (size_t i = 0; i < e->row_count; i++) {
        json_open(json_line(out, 2), NULL, '{');
        json_put_text(out, "dtype", e->rows[i].dtype);
        put_if_known(out, "largest_layer", e->rows[i].largest_layer);
        put_number(out, "total_size", e->rows[i].total);
        put_if_known(out, "training_using_adam", e->rows[i].training);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_answer(struct buf *out, const struct estimate *e)
{
    json_open(json_line(out, 1), "plans", '[');
    for (int i = 0; i < MEMORY_PLAN_COUNT; i++) {
        open_plan(json_line(out, 2), NULL, &e->scenario, &e->plans[i]);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
    if (e->command) {
        open_plan(json_line(out, 1), "recommended", &e->scenario, &e->best);
        json_put_text(out, "command", e->command);
        buf_putc(out, '}');
    } else {
        json_put_text(json_line(out, 1), "recommended", NULL);
    }
    json_open(json_line(out, 1), "smallest_slices", '[');
    for (size_t i = 0; i < e->offer_count; i++) {
        open_footprint(json_line(out, 2), NULL, &e->offers[i].footprint);
        json_put_text(out, "accelerator_type", e->offers[i].type.text);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void estimate_append_json(struct buf *out, const struct estimate *estimate)
{
    const struct model *model = estimate->scenario.model;
    json_open(out, NULL, '{');
    json_put_int(out, "report_version", 1);
    json_put_int(out, "parameters", model->parameters);
    json_put_bool(out, "parameters_exact", model->is_exact);
    json_put_text(out, "model", model->name);
    json_put_text(out, "origin", model->origin);
    json_put_text(out, "family", model_family_name(model->family));
    json_put_text(out, "architecture", model->architecture);
    json_put_text(out, "stored_dtype", model->dtype);
    put_question(out, estimate);
    put_rows(out, estimate);
    put_answer(out, estimate);
    json_put_strings(out, "remedies", estimate->remedies);
    json_put_strings(out, "exact", estimate->exact);
    json_put_strings(out, "estimated", estimate->estimated);
    json_put_strings(out, "notes", estimate->notes);
    buf_puts(out, "}\n");
}
