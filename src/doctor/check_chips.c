/* Whether a job could open the chips. */
#include "base/text.h"
#include "doctor/checks.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_COMMAND = 200, MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR };

/* The number at the end of a node's name counts the host's nodes. */
static bool is_needed(const struct exam *exam, const char *node)
{
    const char *digits = node + strlen(node);
    while (digits > node && strchr("0123456789", digits[-1]))
        digits--;
    unsigned long chip = strtoul(digits, NULL, 10) / (unsigned long)exam->host->nodes_per_chip;
    unsigned needed = exam->purpose.chips;
    return !needed || (chip < sizeof needed * CHAR_BIT && (needed >> chip & 1));
}

const char *check_devices(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    if (!host->chips)
        return "no TPU here; --virtual TYPE simulates one";
    int expected = host->chips * host->nodes_per_chip;
    if ((int)host->nodes.count < expected && (!exam->purpose.chips || !host->nodes.count))
        exam_report(exam, host->nodes.count ? HEALTH_WARNING : HEALTH_ERROR, "no-topology",
                    "the PCI bus has %d chip%s, but /dev has %zu of the %d device nodes",
                    host->chips, text_plural(host->chips), host->nodes.count, expected)
            ->advice = "start a container with --privileged; recreate a VM with the runtime "
                       "version for its generation";
    struct strings denied = {0};
    for (size_t i = 0; i < host->denied_nodes.count; i++) {
        if (is_needed(exam, host->denied_nodes.items[i]))
            strings_push(exam->arena, &denied, host->denied_nodes.items[i]);
    }
    if (denied.count)
        exam_report(exam, HEALTH_ERROR, "device-permission", "%s may not open %s", host->user,
                    strings_join(exam->arena, denied, ", "))
            ->command = arena_printf(exam->arena, "sudo chmod a+rw %s", exam_command(exam, denied));
    return arena_printf(exam->arena, "%d chip%s that %s may open", host->chips,
                        text_plural(host->chips), host->user);
}

static const char *describe_age(struct arena *arena, long seconds)
{
    if (seconds >= DAY)
        return arena_printf(arena, "%ld d %ld h", seconds / DAY, seconds % DAY / HOUR);
    if (seconds >= HOUR)
        return arena_printf(arena, "%ld h %ld min", seconds / HOUR, seconds % HOUR / MINUTE);
    return seconds >= MINUTE ? arena_printf(arena, "%ld min", seconds / MINUTE)
                             : arena_printf(arena, "%ld s", seconds);
}

/* A task's command ends with what tells it apart, so a long one loses its middle. */
static const char *shorten(struct arena *arena, const char *command)
{
    size_t size = strlen(command);
    if (size <= MAX_SHOWN_COMMAND)
        return command;
    return arena_printf(arena, "%.*s ... %s", MAX_SHOWN_COMMAND / 2, command,
                        command + size - MAX_SHOWN_COMMAND / 2);
}

static struct health_finding *report_holder(const struct exam *exam, enum health_level level,
                                            const struct holder *holder, const char *held)
{
    struct health_finding *finding =
        exam_report(exam, level, "tpu-in-use", "pid %d (user %s, running for %s) holds %s: %s",
                    holder->pid, holder->user, describe_age(exam->arena, holder->age_seconds), held,
                    shorten(exam->arena, exam_command(exam, holder->command)));
    bool may_signal =
        text_equal(holder->user, exam->host->user) || text_equal(exam->host->user, "root");
    const char *kill = may_signal ? "kill" : "sudo kill";
    finding->command = arena_printf(exam->arena, "%s %d", kill, holder->pid);
    if (holder->is_stopped) {
        finding->command =
            arena_printf(exam->arena, "%s && %s -CONT %d", finding->command, kill, holder->pid);
        finding->advice = "it is suspended, as by Ctrl-Z; `fg` in its shell resumes it";
    }
    finding->holder = may_signal ? holder : NULL;
    return finding;
}

static const struct holder *first_entry_of(struct holders holders, int pid)
{
    for (size_t i = 0; i < holders.count; i++) {
        if (holders.items[i].pid == pid)
            return &holders.items[i];
    }
    return NULL;
}

const char *check_holders(const struct exam *exam)
{
    struct holders holders = exam->host->holders;
    for (size_t i = 0; i < holders.count; i++) {
        const struct holder *holder = &holders.items[i];
        struct strings held = {0};
        for (size_t other = i; other < holders.count; other++) {
            if (holders.items[other].pid == holder->pid &&
                is_needed(exam, holders.items[other].device))
                strings_push(exam->arena, &held, holders.items[other].device);
        }
        if (held.count && holder == first_entry_of(holders, holder->pid))
            report_holder(exam, HEALTH_ERROR, holder, strings_join(exam->arena, held, ", "))
                ->stops_launch = true;
    }
    if (!exam->host->chips)
        return NULL;
    return text_equal(exam->host->user, "root")
               ? "no process has a chip open"
               : "none of yours has a chip open; --tpu_use_sudo sees other users' too";
}

static void judge_live_lock(const struct exam *exam, const struct lock_file *lock)
{
    if (first_entry_of(exam->host->holders, lock->holder.pid))
        return;
    if (lock->holder.pid)
        report_holder(exam, HEALTH_ERROR, &lock->holder, lock->path);
    else
        exam_report(exam, HEALTH_ERROR, "tpu-in-use", "a process out of sight holds %s", lock->path)
            ->advice = "look in other containers, and do not remove the file";
}

static void judge_stale_lock(const struct exam *exam, const struct lock_file *lock)
{
    struct health_finding *finding =
        exam_report(exam, lock->is_usable ? HEALTH_NOTE : HEALTH_ERROR, "stale-lockfile",
                    "%s is left over from %s, and keeps %s off the chips", lock->path, lock->owner,
                    lock->is_usable ? "other users" : exam->host->user);
    finding->command = arena_printf(exam->arena, "%srm %s", lock->is_usable ? "" : "sudo ",
                                    exam_command(exam, STRINGS(lock->path)));
    finding->is_removable_lock = lock->is_usable;
}

const char *check_locks(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    /* libtpu takes no lock for some chips of a host. */
    if (!host->chips || exam->purpose.chips)
        return NULL;
    for (size_t i = 0; i < host->lock_count; i++)
        (host->locks[i].is_held ? judge_live_lock : judge_stale_lock)(exam, &host->locks[i]);
    return host->lock_count ? "it goes with the process that has the chips" : "no lock file";
}
