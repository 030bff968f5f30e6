#include "base/text.h"
#include "cli/command.h"
#include "cli/doctor_fix.h"
#include "cli/doctor_repair_list.h"
#include "job/health_output.h"
#include "job/interpreter.h"
#include "job/run_health.h"

#include <stdlib.h>

enum { REPORT_VERSION = 1 };

/* A host that cannot tell which slice it is in needs a doctor all the more. */
static int open_hosts(struct run *run, struct error *err)
{
    const struct invocation *call = run->call;
    struct target *target = &run->target;
    if (target_open(call, &run->config, target, err) == 0)
        return run_select(run, err) < 0 ? -1 : target_route(call, target, err);
    if (place_is_named(&call->options) || call->options.workers || call->options.accelerator_type)
        return -1;
    *target = (struct target){.routes = arena_array(call->arena, 1, sizeof *target->routes),
                              .place.slices = arena_array(call->arena, 1, sizeof(struct slice))};
    strings_push(call->arena, &target->hosts, "localhost");
    *target->routes = route_local(call->arena, &call->install, "localhost", (struct env){0},
                                  call->options.tpu_use_sudo);
    return 0;
}

/* A host that is down is a finding, and no reason to keep quiet about the others. */
static int visit(struct run *run, struct error *err)
{
    if (run_connect(run, err) < 0 && !run->cluster.hosts)
        run_connect_once(run, err);
    if (run->cluster.signal)
        return -1;
    run->call->failure_status = 0;
    return 0;
}

static struct health_findings gather_findings(const struct run *run)
{
    struct health_findings findings = run_judge(run, (struct health_purpose){0});
    for (size_t i = 0; i < run->cluster.count; i++) {
        const struct host *host = &run->cluster.hosts[i];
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
            health_findings_add(run->call->arena, &findings, finding);
    }
    return findings;
}

static bool was_signalled(const struct health_finding *finding, const void *context)
{
    const struct repairs *repairs = context;
    for (size_t i = 0; i < repairs->count && finding->holder; i++) {
        if (repairs->items[i].pid == finding->holder->pid &&
            repairs->items[i].start_ticks == finding->holder->start_ticks)
            return true;
    }
    return false;
}

static int fix(struct run *run, struct error *err)
{
    struct repairs *repairs = &run->survey.repairs;
    if (doctor_choose_repairs(run, gather_findings(run), repairs, err) < 0 || visit(run, err) < 0)
        return -1;
    if (run_await_health(run, (struct health_purpose){0}, was_signalled, repairs, err) < 0 &&
        run->cluster.signal)
        return -1;
    return 0;
}

static struct repair_table read_table(const struct invocation *call,
                                      struct health_findings *findings)
{
    struct repair_table table = {0};
    struct error err = {0};
    if (repair_table_read(call->arena, &call->install, &table, &err) < 0)
        health_findings_add(
            call->arena, findings,
            (struct health_finding){.check = "repairs",
                                    .level = HEALTH_ERROR,
                                    .kind = "setup",
                                    .message = arena_strdup(call->arena, err.message),
                                    .advice = arena_strdup(call->arena, err.hint)});
    return table;
}

static int report(const struct run *run, struct error *err)
{
    struct health_findings findings = gather_findings(run);
    struct repair_table table = read_table(run->call, &findings);
    const struct options *options = &run->call->options;
    SCOPED_BUF text = {0};
    if (options->json) {
        buf_printf(&text, "{\n  \"report_version\": %d,\n  \"findings\": ", REPORT_VERSION);
        health_append_json(&text, run, findings);
        buf_puts(&text, ",\n  \"repairs\": ");
        repair_list_append_json(&text, run, table);
        buf_puts(&text, "\n}\n");
    } else {
        if (!options->quiet)
            repair_list_append_text(&text, run, table);
        health_append_text(&text, run, findings, options->quiet ? HEALTH_WARNING : HEALTH_OK);
    }
    int status = print(&text, err);
    for (size_t i = 0; i < findings.count && status == 0; i++)
        status = findings.items[i].level == HEALTH_ERROR ? EXIT_FAILURE : 0;
    return status;
}

static int doctor(struct invocation *call, struct error *err)
{
    const struct options *options = &call->options;
    if (options->operands.count > 0) {
        error_usage(err, "doctor takes only flags, not '%s'", options->operands.items[0]);
        return error_hint(err, "name hosts with --hosts, --tpu_name or --virtual");
    }
    if (options->yes && !options->fix)
        return error_usage(err, "--yes needs --fix");
    SCOPED_RUN run = {0};
    if (run_configure(&run, call, err) < 0 || open_hosts(&run, err) < 0)
        return -1;
    if (run.target.is_virtual)
        say("checking %s", target_summary(call->arena, &run.target));
    run.survey.pythons = interpreter_for_job(call, run.target.remote_count > 0);
    run.survey.checkup_parts = CHECKUP_ALL;
    if (visit(&run, err) < 0 || (options->fix && fix(&run, err) < 0))
        return -1;
    return report(&run, err);
}

const struct command DOCTOR_COMMAND = {
    .name = "doctor",
    .bit = FOR_DOCTOR,
    .operands = "",
    .summary = "Check every host for what would make a job fail, and say how to fix it.",
    .run = doctor,
};
