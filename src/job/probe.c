#include "job/probe.h"

#include "base/text.h"
#include "framework/packages/libtpu.h"
#include "hosts/layout_cache.h"
#include "job/interpreter.h"
#include "supervisor/supervise.h"

#include <limits.h>
#include <unistd.h>

struct findings {
    struct arena *arena;
    int hosts;
    struct bounds *corners; /* by worker; one that stays zeroed clashes with the real first host */
};

/* "corner WORKER X Y Z", from src/library/probe/main.c. */
static void on_corner(void *context, UNUSED const char *task, const char *line)
{
    struct findings *findings = context;
    struct strings words = strings_split(findings->arena, line, ' ');
    int worker;
    if (words.count != 5 || !text_equal(words.items[0], "corner") ||
        !text_to_int(words.items[1], 0, findings->hosts - 1, &worker))
        return;
    for (int axis = AXIS_X; axis <= AXIS_Z; axis++)
        text_to_int(words.items[2 + axis], 0, INT_MAX, &findings->corners[worker].at[axis]);
}

struct strings probe_command(const struct run *run, int devices)
{
    struct arena *arena = run->call->arena;
    struct strings command = {0};
    /* The agent is this same executable, wherever its host keeps it. */
    strings_extend(arena, &command,
                   STRINGS("/proc/self/exe", "probe", arena_printf(arena, "%d", devices)));
    strings_extend(arena, &command, interpreter_for_job(run->call, run->target.remote_count > 0));
    return command;
}

static int run_on_every_host(struct run *run, struct findings *findings, struct error *err)
{
    const struct invocation *call = run->call;
    struct request request = {.device = DEVICE_TPU,
                              .model = MODEL_HOST,
                              .kind = PROGRAM_EXECUTABLE,
                              .command = probe_command(run, 0),
                              .inherited = run->target.inherited,
                              .extra = run->user_env};
    struct plan plan;
    struct record record = {.command = STRINGS("topology", "--probe"),
                            .target = target_summary(call->arena, &run->target)};
    if (plan_job(call->arena, run->target.place.slices, 1, &request, &plan, err) < 0 ||
        record_create(call->arena, call->options.log_dir, call->env, &record, err) < 0)
        return -1;
    struct job_options options = {.grace_ms = call->options.grace_ms,
                                  .hang_warning_ms = call->options.hang_warning_ms,
                                  .hang_timeout_ms = call->options.hang_timeout_ms,
                                  .on_status = on_corner,
                                  .context = findings};
    return supervise(&run->cluster, &run->survey, &plan, options, &record, err);
}

int probe_run(struct run *run, struct layout *layout, struct error *err)
{
    struct invocation *call = run->call;
    const struct shape *shape = &run->target.place.slices->shape;
    if (run->target.share.only_host != NO_WORKER) {
        error_usage(err,
                    "probing the slice needs one launcher that reaches every host, and this "
                    "one starts only its own, because of %s",
                    run->target.share.reason);
        return error_hint(err, "launch the block from one machine, or use one host or all");
    }
    say("probing where the hosts of this %s lie; it needs every chip for a moment",
        shape_type(shape).text);
    struct findings findings = {
        call->arena, shape_hosts(shape),
        arena_array(call->arena, (size_t)shape_hosts(shape), sizeof *findings.corners)};
    if (target_route(call, &run->target, err) < 0 || run_reach(run, err) < 0)
        return -1;
    int status = run_on_every_host(run, &findings, err);
    run_disconnect(run);
    if (status > 0) {
        call->failure_status = status;
        error_set(err, "the probe failed");
        return error_hint(err, "it needs libtpu on every host, and no other job on the slice");
    }
    if (status < 0 || layout_from_corners(call->arena, shape, findings.corners, layout, err) < 0)
        return -1;
    struct error unsaved;
    if (run->target.layout_path &&
        layout_cache_write(run->target.layout_path, layout, &unsaved) < 0)
        say("warning: %s; the next job will probe again", unsaved.message);
    return 0;
}

int probe_main(struct invocation *call, struct error *err)
{
    if (call->words.count < 2)
        return error_usage(err, "probe is for slicerun's own use; see `slicerun topology --probe`");
    const char *devices = call->words.items[1];
    struct strings pythons = {.items = call->words.items + 2, .count = call->words.count - 2};
    const char *python = survey_find_python(call->arena, pythons);
    const char *libtpu = libtpu_find(call->arena, python, call->env);
    if (!libtpu) {
        error_usage(err, "found no libtpu for %s", python ? python : "any Python");
        return error_hint(err, "install it with pip, or name it in TPU_LIBRARY_PATH");
    }
    if (install_find(call->arena, &call->install, err) < 0)
        return -1;
    execl(call->install.probe, call->install.probe, libtpu,
          text_equal(devices, "0") ? NULL : devices, NULL);
    return error_errno(err, "cannot run %s", call->install.probe);
}
