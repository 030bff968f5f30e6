#include "estimate/report.h"

#include "base/escape.h"
#include "base/text.h"

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void put_text(struct buf *out, const char *key, const char *text)
{
    buf_printf(out, ", \"%s\": ", key);
    escape_json(out, text);
}

static void put_list(struct buf *out, const char *key, struct strings list)
{
    buf_printf(out, ", \"%s\": ", key);
    escape_json_list(out, list);
}

static void put_number(struct buf *out, const char *key, double value)
{
    buf_printf(out, ", \"%s\": %.0f", key, value);
}

static void put_if_known(struct buf *out, const char *key, double value)
{
    if (value > 0)
        put_number(out, key, value);
    else
        put_text(out, key, NULL);
}

/* Leaves the object open. */
static void open_footprint(struct buf *out, const struct footprint *f)
{
    buf_printf(out, "{\"sharding\": \"%s\", \"gradient_checkpointing\": %s",
               sharding_name(f->plan.sharding), boolean(f->plan.checkpoints));
    put_number(out, "bytes_per_device", f->total);
    bool is_known = f->verdict != VERDICT_UNKNOWN;
    buf_printf(out, ", \"fits\": %s, \"tight\": %s", is_known ? boolean(footprint_fits(f)) : "null",
               is_known ? boolean(f->verdict == VERDICT_TIGHT) : "null");
    put_number(out, "weights", f->weights);
    put_number(out, "gradients", f->gradients);
    put_number(out, "optimizer", f->optimizer);
    put_number(out, "activations", f->activations);
    put_number(out, "transient", footprint_transient(f));
    put_number(out, "gathered", f->gathered);
}

static void open_plan(struct buf *out, const struct scenario *s, const struct footprint *f)
{
    open_footprint(out, f);
    put_if_known(out, "largest_batch", fit_largest_batch(s, f->plan, VERDICT_TIGHT));
    put_if_known(out, "largest_roomy_batch", fit_largest_batch(s, f->plan, VERDICT_FITS));
    put_number(out, "host_bytes",
               fit_host_copy(s) *
                   (memory_plan_is_ordinary(f->plan) ? s->hardware.host_devices : 1));
}

static void put_question(struct buf *out, const struct estimate *e)
{
    const struct scenario *s = &e->scenario;
    put_text(out, "accelerator_type", e->type);
    put_number(out, "num_devices", s->hardware.devices);
    put_if_known(out, "hbm_bytes_per_device", s->hardware.hbm);
    put_if_known(out, "host_ram", s->hardware.host_ram);
    put_number(out, "batch_size", s->work.batch);
    put_number(out, "sequence_length", s->work.length);
    put_text(out, "precision", precision_name(s->work.precision));
    put_text(out, "optimizer", s->work.optimizer->name);
}

static void put_rows(struct buf *out, const struct estimate *e)
{
    buf_puts(out, ",\n \"dtypes\": [");
    for (size_t i = 0; i < e->row_count; i++) {
        buf_printf(out, "%s\n  {\"dtype\": \"%s\"", i ? "," : "", e->rows[i].dtype);
        put_if_known(out, "largest_layer", e->rows[i].largest_layer);
        put_number(out, "total_size", e->rows[i].total);
        put_if_known(out, "training_using_adam", e->rows[i].training);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

static void put_answer(struct buf *out, const struct estimate *e)
{
    buf_puts(out, ",\n \"plans\": [");
    for (int i = 0; i < MEMORY_PLAN_COUNT; i++) {
        buf_puts(out, i ? ",\n  " : "\n  ");
        open_plan(out, &e->scenario, &e->plans[i]);
        buf_putc(out, '}');
    }
    buf_puts(out, "],\n \"recommended\": ");
    if (e->command) {
        open_plan(out, &e->scenario, &e->best);
        put_text(out, "command", e->command);
    }
    buf_puts(out, e->command ? "}" : "null");
    buf_puts(out, ",\n \"smallest_slices\": [");
    for (size_t i = 0; i < e->offer_count; i++) {
        buf_puts(out, i ? ",\n  " : "\n  ");
        open_footprint(out, &e->offers[i].footprint);
        put_text(out, "accelerator_type", e->offers[i].type.text);
        buf_putc(out, '}');
    }
    buf_putc(out, ']');
}

void estimate_append_json(struct buf *out, const struct estimate *estimate)
{
    const struct model *model = estimate->scenario.model;
    buf_printf(out, "{\"report_version\": 1, \"parameters\": %lld, \"parameters_exact\": %s",
               (long long)model->parameters, boolean(model->is_exact));
    put_text(out, "model", model->name);
    put_text(out, "origin", model->origin);
    put_text(out, "family", model_family_name(model->family));
    put_text(out, "architecture", model->architecture);
    put_text(out, "stored_dtype", model->dtype);
    put_question(out, estimate);
    put_rows(out, estimate);
    put_answer(out, estimate);
    put_list(out, "remedies", estimate->remedies);
    put_list(out, "exact", estimate->exact);
    put_list(out, "estimated", estimate->estimated);
    put_list(out, "notes", estimate->notes);
    buf_puts(out, "}\n");
}
