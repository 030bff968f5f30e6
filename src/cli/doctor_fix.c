#include "cli/doctor_fix.h"

#include "base/escape.h"
#include "base/text.h"

#include <stdio.h>
#include <unistd.h>

enum { MAX_ANSWER = 256 };

struct offer {
    struct repair repair;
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

static struct offer make_offer(const struct run *run, const struct health_finding *finding)
{
    struct arena *arena = run->call->arena;
    const struct host *host = &run->cluster.hosts[finding->host];
    const struct holder *holder = finding->holder;
    struct repair repair = {host->survey->checkup.machine, holder ? holder->pid : 0,
                            holder ? holder->start_ticks : 0};
    const char *place = run->cluster.count > 1 || host->route->is_remote
                            ? arena_printf(arena, "on %s, ", host_describe(host))
                            : "";
    return (struct offer){
        repair, arena_printf(arena, "%s%s", place, escape_controls(arena, finding->message))};
}

static void add_repair(struct arena *arena, struct repairs *chosen, struct repair repair)
{
    chosen->items = arena_grow(arena, chosen->items, chosen->count, sizeof repair);
    chosen->items[chosen->count++] = repair;
}

static int choose_removals(const struct invocation *call, const struct offer *offers, size_t count,
                           struct repairs *chosen, struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        if (offers[i].repair.pid == 0) {
            say("to be removed: %s", offers[i].text);
            add_repair(call->arena, chosen, offers[i].repair);
        }
    }
    if (chosen->count == 0 || call->options.yes)
        return 0;
    if (!isatty(STDIN_FILENO)) {
        error_usage(err, "there is no terminal to ask on, so nothing was changed");
        return error_hint(err, "add --yes to remove stale lock files unasked");
    }
    if (!confirm("Remove?"))
        *chosen = (struct repairs){0};
    return 0;
}

/* --yes does not count here: it was given before anyone knew whose work this is. */
static void choose_signals(struct arena *arena, const struct offer *offers, size_t count,
                           struct repairs *chosen)
{
    for (size_t i = 0; i < count; i++) {
        int pid = offers[i].repair.pid;
        if (pid == 0)
            continue;
        say("%s", offers[i].text);
        if (!isatty(STDIN_FILENO))
            say("leaving pid %d alone: a process is stopped only if you confirm it on a terminal",
                pid);
        else if (confirm(arena_printf(arena, "Send SIGTERM to pid %d?", pid)))
            add_repair(arena, chosen, offers[i].repair);
    }
}

int doctor_choose_repairs(struct run *run, struct health_findings findings, struct repairs *chosen,
                          struct error *err)
{
    struct offer *offers = arena_array(run->call->arena, findings.count, sizeof *offers);
    size_t count = 0;
    for (size_t i = 0; i < findings.count; i++) {
        if (findings.items[i].holder || findings.items[i].is_removable_lock)
            offers[count++] = make_offer(run, &findings.items[i]);
    }
    cluster_close(&run->cluster);
    *chosen = (struct repairs){0};
    if (count == 0)
        say("nothing for --fix to do: it only removes stale locks and stops holders");
    if (choose_removals(run->call, offers, count, chosen, err) < 0)
        return -1;
    choose_signals(run->call->arena, offers, count, chosen);
    return 0;
}
