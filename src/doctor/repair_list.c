#include "doctor/doctor.h"

#include "base/escape.h"
#include "base/json.h"
#include "base/text.h"

enum { INDENT = 21 };

struct need {
    const struct repair_row *row;
    const char *version;
    bool *is_member; /* for each host */
    struct numbers workers;
};

struct needs {
    struct need *items;
    size_t count;
};

static struct need *find_need(const struct target *target, struct needs *needs,
                              const struct repair_row *row, const char *version)
{
    struct arena *arena = target->arena;
    for (size_t i = 0; i < needs->count; i++) {
        if (needs->items[i].row == row && text_equal(needs->items[i].version, version))
            return &needs->items[i];
    }
    needs->items = arena_grow(arena, needs->items, needs->count, sizeof *needs->items);
    needs->items[needs->count] =
        (struct need){.row = row,
                      .version = version,
                      .is_member = arena_array(arena, target->cluster.count, sizeof(bool))};
    return &needs->items[needs->count++];
}

/* A row that one of our own features works through mends no fault, and is left out. */
static struct needs gather_needs(const struct target *target, struct repair_table table)
{
    struct needs needs = {0};
    for (const struct repair_row *row = table.rows; row < table.rows + table.count; row++) {
        for (size_t i = 0; i < target->cluster.count && !row->needed_by; i++) {
            const struct host *host = &target->cluster.hosts[i];
            if (!host->survey || host->loss.text)
                continue;
            const char *version = repair_row_target(row, &host->survey->checkup.software);
            if (!version)
                continue;
            struct need *need = find_need(target, &needs, row, version);
            need->is_member[i] = true;
            numbers_push(target->arena, &need->workers, host->worker);
        }
    }
    return needs;
}

static const char *condition(const struct repair_row *row)
{
    if (text_equal(row->when, "threads"))
        return ", on v2 and v3";
    return text_equal(row->needed_by, "--shard") ? ", with --shard" : "";
}

void repair_list_append_text(struct buf *out, const struct target *target,
                             struct repair_table table)
{
    struct needs needs = gather_needs(target, table);
    if (needs.count > 0)
        buf_printf(out, "%-9s%-12s%s\n", health_level_name(HEALTH_OK), "repairs",
                   "a job gets these, unless --skip-repairs names them:");
    for (const struct need *need = needs.items; need < needs.items + needs.count; need++) {
        buf_printf(out, "%*s%s (%s %s%s", INDENT, "", need->row->name, need->row->package,
                   escape_controls(target->arena, need->version), condition(need->row));
        if (need->workers.count < target->cluster.count)
            buf_printf(out, ", on %s", cluster_describe_hosts(&target->cluster, need->is_member));
        buf_printf(out, "): %s\n", need->row->fault);
    }
}

void repair_list_append_json(struct buf *out, const struct target *target,
                             struct repair_table table)
{
    struct needs needs = gather_needs(target, table);
    json_open(json_line(out, 2), "repairs", '[');
    for (const struct need *need = needs.items; need < needs.items + needs.count; need++) {
        json_open(json_line(out, 4), NULL, '{');
        json_put_text(out, "name", need->row->name);
        json_put_text(out, "package", need->row->package);
        json_put_text(out, "version", need->version);
        json_put_text(out, "when", need->row->when);
        json_put_text(out, "fault", need->row->fault);
        json_put_numbers(out, "workers", need->workers);
        buf_putc(out, '}');
    }
    buf_puts(out, needs.count ? "\n  ]" : "]");
}
