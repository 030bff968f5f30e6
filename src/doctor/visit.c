#include "doctor/doctor.h"

#include "base/message.h"
#include "base/text.h"
#include "base/timeouts.h"

#include <unistd.h>

enum { RETRY_MS = 100 };

struct health_findings doctor_judge(const struct target *target, struct health_purpose purpose)
{
    const struct cluster *cluster = &target->cluster;
    struct checkup *checkups = arena_array(target->arena, cluster->count, sizeof *checkups);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (host->survey && !host->loss.text)
            checkups[i] = host->survey->checkup;
    }
    return health_judge(target->arena, checkups, cluster->count, purpose);
}

/* Renews the hosts' checkups, and leaves the rest of their surveys as it is. */
static int examine(struct target *target, unsigned parts, struct error *err)
{
    struct cluster *cluster = &target->cluster;
    struct survey_request request = {
        .folders = target->survey.folders, .checkup_parts = parts, .awaits_chips = true};
    if (parts & CHECKUP_SOFTWARE)
        request.pythons = target->survey.pythons;
    SCOPED_ARENA scratch = {0};
    struct survey *kept = arena_array(&scratch, cluster->count, sizeof *kept);
    for (size_t i = 0; i < cluster->count; i++) {
        if (cluster->hosts[i].survey)
            kept[i] = *cluster->hosts[i].survey;
    }
    int result = cluster_survey(cluster, &request, err);
    for (size_t i = 0; i < cluster->count; i++) {
        struct survey *survey = cluster->hosts[i].survey;
        if (survey) {
            kept[i].checkup = survey->checkup;
            *survey = kept[i];
        }
    }
    return result < 0 ? target_blame_hosts(target, err) : 0;
}

int doctor_await(struct target *target, struct health_purpose purpose,
                 bool (*is_pending)(const struct health_finding *, const void *context),
                 const void *context, struct error *err)
{
    for (int retries = 0; retries < HOLDER_PATIENCE_MS / RETRY_MS; retries++) {
        struct health_findings findings = doctor_judge(target, purpose);
        size_t i = 0;
        while (i < findings.count && !is_pending(&findings.items[i], context))
            i++;
        if (i == findings.count)
            break;
        usleep(RETRY_MS * 1000);
        if (examine(target, target->cluster.hosts[findings.items[i].host].survey->checkup.parts,
                    err) < 0)
            return -1;
    }
    return 0;
}

/* What the job's first process will see, as far as this machine knows. */
static const char *planned_variable(const struct target *target, const struct plan *plan,
                                    const char *name)
{
    const char *value = env_get(plan->processes[0].edits, name);
    return value ? value : env_get(target->inherited, name);
}

static bool needs_chips(const struct target *target, const struct request *request,
                        const struct plan *plan)
{
    /* A virtual pod that this launcher has just made can have nothing wrong with its chips. */
    return request->device == DEVICE_TPU && target->pod.pid <= 0 &&
           !env_get(target->spec->variables, "TPU_VISIBLE_CHIPS") &&
           !(traits_framework(&request->traits) == &JAX &&
             text_equal(planned_variable(target, plan, "JAX_PLATFORMS"), "cpu"));
}

static bool needs_software(const struct target *target, const struct request *request,
                           const struct plan *plan)
{
    /* With these, the job does not see what the agent would. */
    struct strings redirections = STRINGS("PYTHONPATH", "LD_LIBRARY_PATH", "TPU_LIBRARY_PATH");
    for (size_t i = 0; i < redirections.count; i++) {
        if (env_get(target->spec->variables, redirections.items[i]) ||
            env_get(request->forwarded, redirections.items[i]))
            return false;
    }
    const struct traits *traits = &request->traits;
    bool allows_xla = true;
    const char *switch_value = planned_variable(target, plan, "USE_TORCH_XLA");
    if (switch_value)
        text_to_bool(switch_value, &allows_xla);
    if (traits_use(traits, &TORCH_XLA))
        return allows_xla;
    return request->device == DEVICE_TPU && traits_framework(traits) != &UNKNOWN_FRAMEWORK;
}

static bool may_be_ending(const struct health_finding *finding, UNUSED const void *context)
{
    return finding->stops_launch && text_equal(finding->kind, "tpu-in-use");
}

int doctor_check_launch(struct target *target, const struct request *request,
                        const struct plan *plan, struct error *err)
{
    const struct job_spec *spec = target->spec;
    if (spec->no_checks || spec->dry_run || plan->count == 0)
        return 0;
    unsigned parts = (needs_chips(target, request, plan) ? CHECKUP_CHIPS : 0U) |
                     (needs_software(target, request, plan) ? CHECKUP_SOFTWARE : 0U);
    if (!parts)
        return 0;
    struct health_purpose purpose = {traits_framework(&request->traits),
                                     target->slices->part.chips};
    if (examine(target, parts, err) < 0 ||
        doctor_await(target, purpose, may_be_ending, NULL, err) < 0)
        return -1;

    struct health_findings findings = doctor_judge(target, purpose);
    bool is_doomed = false;
    for (size_t i = 0; i < findings.count; i++) {
        struct health_finding *finding = &findings.items[i];
        /* A script that names only torch may never load torch_xla. */
        finding->stops_launch &= may_be_ending(finding, NULL) || request->traits.frameworks;
        is_doomed |= finding->stops_launch;
        if (finding->level == HEALTH_ERROR && !finding->stops_launch)
            finding->level = HEALTH_WARNING;
    }
    SCOPED_BUF text = {0};
    health_append_text(&text, target, findings, HEALTH_WARNING);
    if (text.size > 0)
        say("the checks before the launch found:\n%s", text_trim(text.data));
    if (!is_doomed)
        return 0;
    error_usage(err, "the job would fail, so nothing was started");
    return error_hint(err, "apply the fix above, or add --no-checks to launch all the same");
}
