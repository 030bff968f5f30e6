#include "doctor/doctor.h"

#include "base/escape.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

enum { INDENT = 21 };

struct group {
    const struct health_finding *finding;
    bool *is_member; /* for each host */
    struct numbers workers;
    bool has_remote;
};

struct groups {
    struct group *items;
    size_t count;
};

static bool are_alike(const struct health_finding *a, const struct health_finding *b)
{
    return text_equal(a->message, b->message) && text_equal(a->check, b->check) &&
           a->level == b->level && text_equal(a->command, b->command);
}

static struct groups group_findings(const struct target *target, struct health_findings findings)
{
    struct arena *arena = target->arena;
    struct groups groups = {arena_array(arena, findings.count, sizeof *groups.items), 0};
    for (size_t i = 0; i < findings.count; i++) {
        const struct health_finding *finding = &findings.items[i];
        const struct host *host = &target->cluster.hosts[finding->host];
        struct group *group = groups.items;
        while (group->finding && !are_alike(group->finding, finding))
            group++;
        if (!group->finding) {
            *group = (struct group){.finding = finding,
                                    .is_member =
                                        arena_array(arena, target->cluster.count, sizeof(bool))};
            groups.count++;
        }
        group->is_member[finding->host] = true;
        group->has_remote |= host->route->is_remote;
        numbers_push(arena, &group->workers, host->worker);
    }
    return groups;
}

/* The command as it must be typed on this machine, or NULL. */
static const char *command_for(const struct target *target, const struct group *group)
{
    struct arena *arena = target->arena;
    const char *command = group->finding->command;
    if (!command || !group->has_remote)
        return command;
    struct strings words = {0};
    strings_extend(arena, &words, STRINGS("slicerun", "exec"));
    strings_extend(arena, &words, target->spec->host_flags);
    if (group->workers.count < target->cluster.count || slice_is_part(target->slices) ||
        target->spec->workers)
        strings_extend(arena, &words, STRINGS("--workers", numbers_format(arena, group->workers)));
    bool is_compound = strstr(command, " && ");
    strings_extend(arena, &words, is_compound ? STRINGS("--", "sh", "-c", command) : STRINGS("--"));
    SCOPED_BUF text = {0};
    text_shell_quote_all(&text, words.items, words.count);
    if (!is_compound)
        buf_printf(&text, " %s", command);
    return arena_copy_buf(arena, &text);
}

static void append_group(struct buf *out, const struct target *target, const struct group *group)
{
    struct arena *arena = target->arena;
    const struct health_finding *finding = group->finding;
    buf_printf(out, "%-9s%-12s", health_level_name(finding->level), finding->check);
    if (group->workers.count < target->cluster.count || (finding->kind && group->has_remote))
        buf_printf(out, "%s: ", cluster_describe_hosts(&target->cluster, group->is_member));
    buf_puts(out, escape_controls(arena, finding->message));
    if (finding->kind)
        buf_printf(out, " [%s]", finding->kind);
    buf_putc(out, '\n');
    const char *command = command_for(target, group);
    if (command)
        buf_printf(out, "%*sfix: %s\n", INDENT, "", escape_controls(arena, command));
    if (!text_is_empty(finding->advice))
        buf_printf(out, "%*shint: %s\n", INDENT, "", escape_controls(arena, finding->advice));
}

void health_append_text(struct buf *out, const struct target *target,
                        struct health_findings findings, enum health_level least)
{
    struct groups groups = group_findings(target, findings);
    /* The worst come last, where the eye is. */
    for (enum health_level level = least; level <= HEALTH_ERROR; level++) {
        for (size_t i = 0; i < groups.count; i++) {
            if (groups.items[i].finding->level == level)
                append_group(out, target, &groups.items[i]);
        }
    }
}

void health_append_json(struct buf *out, const struct target *target,
                        struct health_findings findings)
{
    struct groups groups = group_findings(target, findings);
    json_open(json_line(out, 2), "findings", '[');
    for (const struct group *group = groups.items; group < groups.items + groups.count; group++) {
        json_open(json_line(out, 4), NULL, '{');
        json_put_text(out, "level", health_level_name(group->finding->level));
        json_put_text(out, "check", group->finding->check);
        json_put_text(out, "kind", group->finding->kind);
        json_put_text(out, "message", group->finding->message);
        json_put_text(out, "fix", command_for(target, group));
        json_put_text(out, "hint", group->finding->advice);
        json_put_numbers(out, "workers", group->workers);
        buf_putc(out, '}');
    }
    buf_puts(out, "\n  ]");
}
