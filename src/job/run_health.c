#include "job/run_health.h"

#include "base/text.h"
#include "io/process.h"
#include "job/health_output.h"

#include <unistd.h>

/* Together they outlast the default grace period of a job that has been told to stop. */
enum { RETRY_US = 100000, MAX_RETRIES = 30 };

struct health_findings run_judge(const struct run *run, struct health_purpose purpose)
{
    const struct cluster *cluster = &run->cluster;
    struct checkup *checkups = arena_array(run->call->arena, cluster->count, sizeof *checkups);
    for (size_t i = 0; i < cluster->count; i++) {
        const struct host *host = &cluster->hosts[i];
        if (host->survey && !host->loss.text)
            checkups[i] = host->survey->checkup;
    }
    return health_judge(run->call->arena, checkups, cluster->count, purpose);
}

/* Renews the hosts' checkups, and leaves the rest of their surveys as it is. */
static int examine(struct run *run, unsigned parts, struct error *err)
{
    struct cluster *cluster = &run->cluster;
    struct survey_request request = {.checkup_parts = parts, .awaits_chips = true};
    if (parts & CHECKUP_SOFTWARE)
        request.pythons = run->survey.pythons;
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
    if (result < 0)
        run->call->failure_status =
            cluster->signal ? EXIT_SIGNAL_BASE + cluster->signal : EXIT_HOST_LOST;
    return result;
}

int run_await_health(struct run *run, struct health_purpose purpose,
                     bool (*is_pending)(const struct health_finding *, const void *context),
                     const void *context, struct error *err)
{
    for (int retries = 0; retries < MAX_RETRIES; retries++) {
        struct health_findings findings = run_judge(run, purpose);
        size_t i = 0;
        while (i < findings.count && !is_pending(&findings.items[i], context))
            i++;
        if (i == findings.count)
            break;
        usleep(RETRY_US);
        if (examine(run, run->cluster.hosts[findings.items[i].host].survey->checkup.parts, err) < 0)
            return -1;
    }
    return 0;
}

/* What the job's first process will see, as far as this machine knows. */
static const char *job_variable(const struct run *run, const struct plan *plan, const char *name)
{
    const char *value = env_get(plan->processes[0].edits, name);
    return value ? value : env_get(run->target.inherited, name);
}

static bool needs_chips(const struct run *run, const struct request *request,
                        const struct plan *plan)
{
    /* A virtual pod that this launcher has just made can have nothing wrong with its chips. */
    return request->device == DEVICE_TPU && run->target.pod.pid <= 0 &&
           !env_get(run->user_env, "TPU_VISIBLE_CHIPS") &&
           !(traits_framework(&request->traits) == FRAMEWORK_JAX &&
             text_equal(job_variable(run, plan, "JAX_PLATFORMS"), "cpu"));
}

static bool needs_software(const struct run *run, const struct request *request,
                           const struct plan *plan)
{
    /* With these, the job does not see what the agent would. */
    struct strings redirections = STRINGS("PYTHONPATH", "LD_LIBRARY_PATH", "TPU_LIBRARY_PATH");
    for (size_t i = 0; i < redirections.count; i++) {
        if (env_get(run->user_env, redirections.items[i]))
            return false;
    }
    const struct traits *traits = &request->traits;
    bool allows_xla = true;
    const char *switch_value = job_variable(run, plan, "USE_TORCH_XLA");
    if (switch_value)
        text_to_bool(switch_value, &allows_xla);
    if (traits->imports_torch_xla)
        return allows_xla;
    return request->device == DEVICE_TPU && traits_framework(traits) != FRAMEWORK_UNKNOWN;
}

static bool may_be_ending(const struct health_finding *finding, UNUSED const void *context)
{
    return finding->stops_launch && text_equal(finding->kind, "tpu-in-use");
}

int run_check_health(struct run *run, const struct request *request, const struct plan *plan,
                     struct error *err)
{
    const struct options *options = &run->call->options;
    if (options->no_checks || options->dry_run || plan->count == 0)
        return 0;
    unsigned parts = (needs_chips(run, request, plan) ? CHECKUP_CHIPS : 0U) |
                     (needs_software(run, request, plan) ? CHECKUP_SOFTWARE : 0U);
    if (!parts)
        return 0;
    struct health_purpose purpose = {traits_framework(&request->traits),
                                     run->target.place.slices->part.chips};
    if (examine(run, parts, err) < 0 ||
        run_await_health(run, purpose, may_be_ending, NULL, err) < 0)
        return -1;

    struct health_findings findings = run_judge(run, purpose);
    bool is_doomed = false;
    for (size_t i = 0; i < findings.count; i++) {
        struct health_finding *finding = &findings.items[i];
        /* A script that names only torch may never load torch_xla. */
        finding->stops_launch &= may_be_ending(finding, NULL) ||
                                 request->traits.imports_torch_xla ||
                                 request->traits.imports_torch_tpu;
        is_doomed |= finding->stops_launch;
        if (finding->level == HEALTH_ERROR && !finding->stops_launch)
            finding->level = HEALTH_WARNING;
    }
    SCOPED_BUF text = {0};
    health_append_text(&text, run, findings, HEALTH_WARNING);
    if (text.size > 0)
        say("the checks before the launch found:\n%s", text_trim(text.data));
    if (!is_doomed)
        return 0;
    error_usage(err, "the job would fail, so nothing was started");
    return error_hint(err, "apply the fix above, or add --no-checks to launch all the same");
}
