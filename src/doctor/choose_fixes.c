#include "doctor/doctor.h"

#include "base/escape.h"
#include "base/message.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_ANSWER = 256 };

struct offer {
    struct fix fix;
    const char *text;
};

/* Anything but a yes is a no, the end of input too. */
static bool confirm(const char *question)
{
    fprintf(stderr, "%s [y/N] ", question);
    char line[MAX_ANSWER];
    return fgets(line, sizeof line, stdin) &&
           strings_contain(STRINGS("y", "Y", "yes", "Yes", "YES"), text_trim(line));
}

static struct offer make_offer(const struct target *target, const struct health_finding *finding)
{
    struct arena *arena = target->arena;
    const struct host *host = &target->cluster.hosts[finding->host];
    const struct holder *holder = finding->holder;
    struct fix fix = {host->survey->checkup.machine, holder ? holder->pid : 0,
                      holder ? holder->start_ticks : 0};
    const char *place = target->cluster.count > 1 || host->route->is_remote
                            ? arena_printf(arena, "on %s, ", host_describe(host))
                            : "";
    return (struct offer){
        fix, arena_printf(arena, "%s%s", place, escape_controls(arena, finding->message))};
}

static void add_fix(struct arena *arena, struct fixes *chosen, struct fix fix)
{
    chosen->items = arena_grow(arena, chosen->items, chosen->count, sizeof fix);
    chosen->items[chosen->count++] = fix;
}

static int choose_removals(struct arena *arena, const struct offer *offers, size_t count,
                           bool is_unasked, struct fixes *chosen, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (offers[i].fix.pid == 0) {
            say("to be removed: %s", offers[i].text);
            add_fix(arena, chosen, offers[i].fix);
        }
    }
    if (chosen->count == 0 || is_unasked)
        return 0;
    if (!isatty(STDIN_FILENO)) {
        error_usage(err, "there is no terminal to ask on, so nothing was changed");
        return error_hint(err, "add --yes to remove stale lock files unasked");
    }
    if (!confirm("Remove?"))
        *chosen = (struct fixes){0};
    return 0;
}

/* --yes does not count here: it was given before anyone knew whose work this is. */
static void choose_signals(struct arena *arena, const struct offer *offers, size_t count,
                           struct fixes *chosen)
{
    for (size_t i = 0; i < count; i++) {
        int pid = offers[i].fix.pid;
        if (pid == 0)
            continue;
        say("%s", offers[i].text);
        if (!isatty(STDIN_FILENO))
            say("leaving pid %d alone: a process is stopped only if you confirm it on a terminal",
                pid);
        else if (confirm(arena_printf(arena, "Send SIGTERM to pid %d?", pid)))
            add_fix(arena, chosen, offers[i].fix);
    }
}

int doctor_choose_fixes(struct target *target, struct health_findings findings,
                        bool removes_unasked, struct fixes *chosen, struct error *err)
{
    struct offer *offers = arena_array(target->arena, findings.count, sizeof *offers);
    size_t count = 0;
    for (size_t i = 0; i < findings.count; i++) {
        if (findings.items[i].holder || findings.items[i].is_removable_lock)
            offers[count++] = make_offer(target, &findings.items[i]);
    }
    cluster_close(&target->cluster);
    *chosen = (struct fixes){0};
    if (count == 0)
        say("nothing for --fix to do: it only removes stale locks and stops holders");
    if (choose_removals(target->arena, offers, count, removes_unasked, chosen, err) < 0)
        return -1;
    choose_signals(target->arena, offers, count, chosen);
    return 0;
}

void doctor_send_fixes(struct target *target, const struct fixes *fixes)
{
    for (size_t i = 0; i < target->cluster.count; i++) {
        struct host *host = &target->cluster.hosts[i];
        if (!host->channel.is_open)
            continue;
        size_t start = wire_begin(&host->channel.outgoing, AGENT_FIX);
        wire_put_fields(&host->channel.outgoing, FIXES_FIELDS, fixes);
        host_send(host, start);
    }
}
