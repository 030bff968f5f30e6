/* What surrounds a job on its host: the log folder, limits, ports, variables and the metadata
 * server. */
#include "base/text.h"
#include "doctor/checks.h"
#include "framework/xla_flags.h"
#include "topology/variables.h"

#include <string.h>
#include <strings.h>

/* libtpu's need is not published. The limits that it is known to fail under are 64M at most. */
enum { AMPLE_MEMLOCK = 1 << 30 };

const char *check_log_folder(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    if (!host->chips)
        return NULL;
    if (!host->denied_log_folder)
        return "libtpu can write its logs";
    struct health_finding *finding = exam_report(
        exam, HEALTH_WARNING, "tpu-logs-permission", "%s may not write to %s, which belongs to %s",
        host->user, host->denied_log_folder,
        host->log_folder_owner ? host->log_folder_owner : "another user");
    finding->advice = "unless TPU_LOG_DIR is set, slicerun's own jobs get a private folder";
    finding->command =
        exam_command(exam, STRINGS("sudo", "chmod", "1777", host->denied_log_folder));
    return NULL;
}

const char *check_memlock(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    if (!host->chips)
        return NULL;
    if (host->memlock_bytes >= AMPLE_MEMLOCK)
        return "libtpu can lock its buffers in memory";
    exam_report(exam, HEALTH_WARNING, "memlock",
                "a process may lock only %s of memory, so libtpu may fail with \"Couldn't mmap\"",
                text_from_bytes(host->memlock_bytes).text)
        ->advice = "lift the limit: LimitMEMLOCK=infinity for a service, --ulimit memlock=-1:-1 "
                   "for a container, or `ulimit -l unlimited` in a script that root runs";
    return NULL;
}

const char *check_ports(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    /* A job that has the chips has their ports too, and is reported already. */
    if (!host->chips || host->holders.count)
        return NULL;
    for (size_t i = 0; i < host->busy_ports.count; i++) {
        const char *port = host->busy_ports.items[i];
        struct health_finding *finding = exam_report(
            exam, HEALTH_WARNING, "port-in-use", "port %s, which a job may need, is taken", port);
        finding->advice = "stop the process that this shows";
        finding->command = exam_command(
            exam, STRINGS("ss", "-ltnp", arena_printf(exam->arena, "sport = :%s", port)));
    }
    return "those that a job needs are free";
}

static bool turns_tpu_off(struct env_var var)
{
    bool is_on = true;
    if (strings_contain(STRINGS("USE_TORCH_XLA", "TPU_LOAD_LIBRARY"), var.name))
        return text_to_bool(var.value, &is_on) && !is_on;
    return strings_contain(STRINGS("PJRT_DEVICE", "JAX_PLATFORMS", "JAX_PLATFORM_NAME"),
                           var.name) &&
           !strcasestr(var.value, "tpu");
}

static void report_variables(const struct exam *exam, const char *kind, struct strings names,
                             const char *effect)
{
    if (names.count == 0)
        return;
    exam_report(exam, exam->host->chips ? HEALTH_WARNING : HEALTH_NOTE, kind, "%s: %s",
                strings_join(exam->arena, names, ", "), effect)
        ->advice = arena_printf(exam->arena, "run `unset %s`, and remove what sets it at login",
                                exam_command(exam, names));
}

const char *check_variables(const struct exam *exam)
{
    struct env variables = exam->host->variables;
    struct strings placing = {0};
    struct strings obsolete = {0};
    struct strings diverting = {0};
    for (size_t i = 0; i < variables.count; i++) {
        struct env_var var = variables.vars[i];
        if (variable_places_process(var.name))
            strings_push(exam->arena, &placing, var.name);
        else if (text_after(var.name, "XRT_"))
            strings_push(exam->arena, &obsolete, var.name);
        else if (exam->host->chips && var.value && turns_tpu_off(var))
            strings_push(exam->arena, &diverting, var.name);
    }
    report_variables(
        exam, "notebook-env-preset", placing,
        "set for every process; slicerun overrides that, but xmp.spawn alone does not");
    report_variables(exam, "stale-variable", obsolete, "for XRT, which torch-xla 2.1 dropped");
    report_variables(exam, "wrong-backend", diverting, "set to keep a framework off the TPU");
    const char *misplaced = xla_flags_of_libtpu(exam->arena, env_get(variables, "XLA_FLAGS"));
    if (misplaced)
        exam_report(exam, HEALTH_WARNING, "bad-xla-flag",
                    "XLA_FLAGS has %s, which only libtpu knows, so JAX will abort", misplaced)
            ->advice = XLA_FLAGS_ADVICE;
    return "none is stale";
}

const char *check_metadata(const struct exam *exam)
{
    const struct checkup *host = exam->host;
    if (host->slice_problem)
        exam_report(exam, host->is_unknown_tpu ? HEALTH_WARNING : HEALTH_ERROR, "metadata", "%s",
                    host->slice_problem)
            ->advice = host->slice_hint;
    for (size_t i = 0; i < host->slice_warnings.count; i++)
        exam_report(exam, HEALTH_WARNING, "metadata", "%s", host->slice_warnings.items[i])->advice =
            "`slicerun topology` shows where each fact comes from";
    return host->slice_type ? arena_printf(exam->arena, "describes a %s", host->slice_type) : NULL;
}
