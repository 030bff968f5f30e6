/* A rehearsal's launch: it follows the script's programs, stops it once the steps repeat, and has
 * the step analysed. */
#include "base/file.h"
#include "base/message.h"
#include "base/text.h"
#include "io/channel.h"
#include "io/net.h"
#include "job/job.h"
#include "rehearse/guard/guard.h"
#include "rehearse/report.h"
#include "rehearse/steps.h"
#include "supervisor/attempt_state.h"
#include "wire/rehearsal_cues.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

struct prompter {
    const struct target *target;
    struct attempt *attempt;
    int listener;
    struct watch *listening;
    struct channel cues; /* to the process that has opened the TPU last */
    int events;
    size_t line_count; /* of as much of that as has been read */
    struct steps steps;
    bool has_stopped;
};

static void count_new_lines(struct prompter *prompter)
{
    char bytes[4096];
    for (ssize_t size; (size = read(prompter->events, bytes, sizeof bytes)) > 0;) {
        for (ssize_t i = 0; i < size; i++)
            prompter->line_count += bytes[i] == '\n';
    }
}

static struct program_launch read_launch(struct arena *arena, struct frame *frame)
{
    struct program_launch launch = {.kind = frame_u64(frame)};
    launch.held = (int64_t)frame_u64(frame);
    launch.result_bytes = (int64_t)frame_u64(frame);
    launch.argument_count = frame_count(frame, 3 * sizeof(uint64_t));
    struct argument *arguments = arena_array(arena, launch.argument_count, sizeof *arguments);
    for (size_t i = 0; i < launch.argument_count; i++) {
        arguments[i].age = frame_u64(frame);
        arguments[i].is_computed = frame_u32(frame);
        arguments[i].sizes = frame_u64(frame);
        arguments[i].bytes = (int64_t)frame_u64(frame);
    }
    launch.arguments = arguments;
    return launch;
}

static bool on_launch(void *context, struct frame *frame)
{
    struct prompter *prompter = context;
    SCOPED_ARENA arena = {0};
    struct program_launch launch = read_launch(&arena, frame);
    count_new_lines(prompter);
    if (frame->type != CUE_ASK || prompter->line_count == 0)
        return false;
    launch.line = prompter->line_count - 1;
    steps_add(&prompter->steps, launch);
    int wanted = prompter->target->spec->steps;
    if (steps_suffice(&prompter->steps, wanted == UNSET ? 0 : (size_t)wanted)) {
        prompter->has_stopped = true;
        stopping_on_enough(prompter->attempt);
        return true;
    }
    wire_end(&prompter->cues.outgoing, wire_begin(&prompter->cues.outgoing, CUE_GO));
    channel_flush(&prompter->cues);
    return true;
}

static void on_hang_up(void *context, UNUSED bool is_garbled)
{
    channel_close(&((struct prompter *)context)->cues);
}

static void on_connection(void *context)
{
    struct prompter *prompter = context;
    int fd = accept4(prompter->listener, NULL, NULL, SOCK_CLOEXEC);
    if (fd < 0)
        return;
    channel_free(&prompter->cues);
    prompter->cues =
        (struct channel){.context = prompter, .on_frame = on_launch, .on_end = on_hang_up};
    channel_open(&prompter->cues, fd, fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

/* The pod must be running. */
static int open_files(struct prompter *prompter, struct error *err)
{
    SCOPED_ARENA arena = {0};
    const struct pod *pod = &prompter->target->pod;
    const char *path = arena_printf(&arena, "%s/" REHEARSAL_EVENTS, pod->rehearsal);
    prompter->events = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (prompter->events < 0)
        return error_errno(err, "cannot create %s", path);
    prompter->listener =
        net_listen_unix(arena_printf(&arena, "%s/" REHEARSAL_CUE_SOCKET, pod->hosts->folder), err);
    return prompter->listener < 0 ? -1 : 0;
}

/* An attempt that ends in a surprise has launched nothing, so the next goes on with its files. */
static void on_start(void *context, struct attempt *attempt)
{
    struct prompter *prompter = context;
    struct error err;
    prompter->attempt = attempt;
    if (prompter->events < 0 && open_files(prompter, &err) < 0)
        console_say(attempt->console, "error: %s", err.message); /* the TPU will not open */
    if (prompter->listener >= 0)
        prompter->listening = watch_readable(prompter->listener, on_connection, prompter);
}

static void on_idle(void *context)
{
    struct prompter *prompter = context;
    watch_stop(&prompter->listening);
    channel_free(&prompter->cues);
}

static void prompter_close(struct prompter *prompter)
{
    fd_close(&prompter->listener);
    fd_close(&prompter->events);
    arena_free(&prompter->steps.arena);
}

static const char *describe_end(struct arena *arena, const struct prompter *prompter,
                                struct step step, int status)
{
    size_t count = step.count;
    if (prompter->has_stopped)
        return NULL;
    const char *end = status == 0 ? "The script ended"
                      : prompter->target->cluster.signal
                          ? "The rehearsal was interrupted"
                          : arena_printf(arena, "The script failed with status %d", status);
    if (count == 0)
        return arena_printf(arena, "%s before any step repeated; all it ran counts as one.", end);
    return status == 0 ? NULL : arena_printf(arena, "%s after %zu steps.", end, count);
}

static int report(struct prompter *prompter, int status, struct buf *out, struct error *err)
{
    const struct target *target = prompter->target;
    count_new_lines(prompter);
    struct step step = steps_find(&prompter->steps, prompter->line_count);
    if (prompter->has_stopped && !target->spec->quiet)
        say("the steps repeat, so the script was stopped");
    struct rehearsal rehearsal = {.folder = target->pod.rehearsal,
                                  .shape = target->slices->shape,
                                  .slices = (int)target->slice_count,
                                  .step_start = step.start,
                                  .step_end = step.end,
                                  .host_bytes = guard_weight_bytes(target->pod.rehearsal)};
    if (step.count > 0 && !step.updates)
        strings_push(target->arena, &rehearsal.notes,
                     "What repeats was not seen to update any weights, so it may not be a whole "
                     "training step.");
    const char *end = describe_end(target->arena, prompter, step, status);
    if (end)
        strings_push(target->arena, &rehearsal.notes, end);
    strings_extend(target->arena, &rehearsal.notes, guard_notes(target->arena, rehearsal.folder));
    return rehearsal_report(&rehearsal, target->spec->json, out, err) < 0 ? -1 : status;
}

int job_rehearse(struct target *target, struct buf *out, struct error *err)
{
    SCOPED(prompter_close)
    struct prompter prompter = {.target = target, .listener = -1, .events = -1};
    struct job_observer observer = {.context = &prompter, .on_start = on_start, .on_idle = on_idle};
    int status = job_launch(target, &observer, err);
    if (status < 0 || (status > 0 && prompter.steps.launch_count == 0))
        return status;
    if (prompter.steps.launch_count > 0)
        return report(&prompter, status, out, err);
    error_set(err, "%s ended without running a program on the TPU, so there is nothing to report",
              target->spec->command.items[0]);
    return error_hint(err, "give it the arguments with which it trains, and see that it does not "
                           "fall back to the CPU");
}
