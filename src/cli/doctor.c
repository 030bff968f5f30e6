#include "doctor/doctor.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/describe/describe.h"
#include "virtual/pod/compiler.h"

#include <stdlib.h>

enum { REPORT_VERSION = 1 };

/* A host that cannot tell which slice it is in needs a doctor all the more. */
static int open_hosts(struct target *target, struct error *err)
{
    const struct job_spec *spec = target->spec;
    if (target_open(target, err) == 0)
        return target_select(target, err) < 0 ? -1 : target_route(target, err);
    if (describe_names_hosts(spec) || spec->workers || spec->accelerator_type)
        return -1;
    *target->slices = (struct slice){.worker_id = NO_WORKER};
    strings_push(target->arena, &target->hosts, "localhost");
    target->workers = numbers_below(target->arena, 1);
    return target_route(target, err);
}

/* A host that is down is a finding, and no reason to keep quiet about the others. */
static int visit(struct target *target, struct error *err)
{
    if (target_connect(target, err) < 0 && !target->cluster.hosts)
        target_connect_once(target, err);
    return target->cluster.signal ? target_blame_hosts(target, err) : 0;
}

static struct health_findings gather_findings(const struct target *target)
{
    struct health_findings findings = doctor_judge(target, (struct health_purpose){0});
    for (size_t i = 0; i < target->cluster.count; i++) {
        const struct host *host = &target->cluster.hosts[i];
        struct health_finding finding = {.host = i, .level = HEALTH_ERROR};
        if (host->loss.text) {
            finding.check = "connection";
            finding.kind = "ssh";
            finding.message = host->loss.text;
            finding.advice = host->loss.hint;
        } else if (host->survey && host->survey->has_failed) {
            finding.check = finding.kind = "setup";
            finding.message = host->survey->problem.message;
            finding.advice = host->survey->problem.hint;
        }
        if (finding.message)
            health_findings_add(target->arena, &findings, finding);
    }
    return findings;
}

static bool was_signalled(const struct health_finding *finding, const void *context)
{
    const struct fixes *fixes = context;
    for (size_t i = 0; i < fixes->count && finding->holder; i++) {
        if (fixes->items[i].pid == finding->holder->pid &&
            fixes->items[i].start_ticks == finding->holder->start_ticks)
            return true;
    }
    return false;
}

static int fix(struct target *target, bool is_unasked, struct error *err)
{
    struct fixes fixes;
    if (doctor_choose_fixes(target, gather_findings(target), is_unasked, &fixes, err) < 0 ||
        visit(target, err) < 0)
        return -1;
    doctor_send_fixes(target, &fixes);
    if (visit(target, err) < 0)
        return -1;
    if (doctor_await(target, (struct health_purpose){0}, was_signalled, &fixes, err) < 0 &&
        target->cluster.signal)
        return -1;
    return 0;
}

static struct repair_table read_table(const struct target *target, struct health_findings *findings)
{
    struct repair_table table = {0};
    struct error err = {0};
    if (repair_table_read(target->arena, target->install, &table, &err) < 0)
        health_findings_add(
            target->arena, findings,
            (struct health_finding){.check = "repairs",
                                    .level = HEALTH_ERROR,
                                    .kind = "setup",
                                    .message = arena_strdup(target->arena, err.message),
                                    .advice = arena_strdup(target->arena, err.hint)});
    return table;
}

static void check_compiler(const struct target *target, struct health_findings *findings)
{
    struct arena *arena = target->arena;
    struct strings pythons = target->spec->virtual_pythons;
    struct health_finding finding = {.check = "compiler"};
    struct error err = {0};
    const char *python = compiler_find(arena, pythons);
    if (python) {
        finding.message = arena_printf(arena, "the JAX of %s", python);
    } else if (compiler_check_making(pythons, &err) == 0) {
        finding.level = HEALTH_WARNING;
        finding.message = "the virtual TPU has no compiler yet";
        finding.advice = "the first job downloads one into slicerun's cache, with uv";
    } else {
        finding.level = HEALTH_ERROR;
        finding.message = arena_strdup(arena, err.message);
        finding.advice = arena_strdup(arena, err.hint);
    }
    finding.kind = python ? NULL : "setup";
    for (; finding.host < target->cluster.count; finding.host++)
        health_findings_add(arena, findings, finding);
}

static int report(const struct target *target, struct error *err)
{
    struct health_findings findings = gather_findings(target);
    if (target->is_virtual)
        check_compiler(target, &findings);
    struct repair_table table = read_table(target, &findings);
    SCOPED_BUF text = {0};
    if (target->spec->json) {
        json_open(&text, NULL, '{');
        json_put_int(json_line(&text, 2), "report_version", REPORT_VERSION);
        health_append_json(&text, target, findings);
        repair_list_append_json(&text, target, table);
        buf_puts(&text, "\n}\n");
    } else {
        if (!target->spec->quiet)
            repair_list_append_text(&text, target, table);
        health_append_text(&text, target, findings,
                           target->spec->quiet ? HEALTH_WARNING : HEALTH_OK);
    }
    int status = print(&text, err);
    for (size_t i = 0; i < findings.count && status == 0; i++)
        status = findings.items[i].level == HEALTH_ERROR ? EXIT_FAILURE : 0;
    return status;
}

static int doctor(const struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if (options->operands.count > 0) {
        error_usage(err, "doctor takes only flags, not '%s'", options->operands.items[0]);
        return error_hint(err, "name hosts with --hosts, --tpu_name or --virtual");
    }
    if (options->yes && !options->fix)
        return error_usage(err, "--yes needs --fix");
    struct description description;
    SCOPED_TARGET target = {0};
    if (describe_job(call, &description, err) < 0)
        return -1;
    describe_target(&description, &target);
    if (open_hosts(&target, err) < 0)
        return -1;
    if (target.is_virtual)
        say("checking %s", target_summary(call->arena, &target));
    target.survey.pythons = target_pythons(&target);
    target.survey.checkup_parts = CHECKUP_ALL;
    if (visit(&target, err) < 0 || (options->fix && fix(&target, options->yes, err) < 0))
        return -1;
    return report(&target, err);
}

const struct command DOCTOR_COMMAND = {
    .name = "doctor",
    .bit = FOR_DOCTOR,
    .operands = "",
    .summary = "Check every host for what would make a job fail, and say how to fix it.",
    .run = doctor,
};
