/* One attempt's state machine. The test plays the agents, one event at a time. */
#include "support.h"

#include "base/text.h"
#include "supervisor/attempt_state.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HOSTS = 2, GRACE_MS = 2000, PREEMPTION_GRACE_MS = 25000 };

enum event_kind { END, EXITS, SAYS, IS_DONE, IS_LOST, GETS_NOTICE, LAUNCHER_GETS };

struct event {
    enum event_kind kind;
    int host;
    int number; /* an exit status or a signal */
    const char *line;
};

struct stage {
    struct cluster cluster;
    const struct event *next;
    int agent_ends[HOSTS];
};

struct outcome {
    int status;
    enum end_cause cause;
    const char *stops; /* "SIGNAL/GRACE" for each that the last host was sent */
};

static void play_frame(struct stage *stage, const struct event *event)
{
    SCOPED_BUF payload = {0};
    int type = event->kind == EXITS  ? AGENT_EXITED
               : event->kind == SAYS ? AGENT_STATUS
                                     : AGENT_DONE;
    if (event->kind != IS_DONE)
        wire_put_u32(&payload, 0);
    if (event->kind == EXITS)
        wire_put_u32(&payload, (uint32_t)W_EXITCODE(event->number, 0));
    if (event->kind != IS_DONE)
        wire_put_optional(&payload, event->line);
    struct frame frame = {.type = type, .next = payload.data, .left = payload.size};
    const struct cluster_listener *listener = &stage->cluster.listener;
    assert_true(listener->on_frame(listener->context, &stage->cluster.hosts[event->host], &frame));
}

static void play_next(void *context)
{
    struct stage *stage = context;
    const struct event *event = stage->next;
    const struct cluster_listener *listener = &stage->cluster.listener;
    if (event->kind == END)
        return;
    stage->next++;
    if (event->kind == IS_LOST)
        host_give_up(&stage->cluster.hosts[event->host], "it was silent");
    else if (event->kind == GETS_NOTICE)
        listener->on_notice(listener->context, &stage->cluster.hosts[event->host]);
    else if (event->kind == LAUNCHER_GETS)
        listener->on_signal(listener->context, event->number);
    else
        play_frame(stage, event);
}

static const char *read_stops(int fd)
{
    struct strings stops = {0};
    SCOPED_BUF storage = {0};
    for (struct frame frame; wire_receive(fd, &storage, &frame) == 0;) {
        if (frame.type != AGENT_STOP)
            continue;
        uint32_t signal = frame_u32(&frame);
        strings_push(test_arena, &stops,
                     arena_printf(test_arena, "%u/%u", signal, frame_u32(&frame)));
    }
    return strings_join(test_arena, stops, " ");
}

static struct outcome play(bool keeps_going, const struct event *events)
{
    struct strings names = STRINGS("a", "b");
    struct route routes[HOSTS] = {{.name = "a", .argv = names},
                                  {.name = "b", .worker = 1, .argv = names}};
    struct stage stage = {.next = events};
    cluster_create(test_arena, &stage.cluster, routes, HOSTS, 20000);
    for (int i = 0; i < HOSTS; i++) {
        int ends[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
        stage.agent_ends[i] = ends[1];
        stage.cluster.hosts[i].survey = arena_array(test_arena, 1, sizeof(struct survey));
        channel_open(&stage.cluster.hosts[i].channel, ends[0], dup(ends[0]));
    }
    struct plan plan = plan_command(test_arena, names, STRINGS("true"), (struct env){0});
    struct job_spec spec = {.grace_ms = GRACE_MS,
                            .preemption_grace_ms = PREEMPTION_GRACE_MS,
                            .keeps_going = keeps_going};
    struct supervision supervision = {.spec = &spec, .log_folder = scratch_folder()};
    struct watch *timer = watch_timer(1, play_next, &stage);
    struct attempt_end end;
    struct error err;
    int status = attempt_run(&stage.cluster, &plan, &supervision, &end, &err);
    assert_succeeds(status, &err);
    assert_int_equal(stage.next->kind, END); /* it has not returned while a host was busy */
    watch_stop(&timer);
    cluster_close(&stage.cluster);
    struct outcome outcome = {status, end.cause, read_stops(stage.agent_ends[HOSTS - 1])};
    for (int i = 0; i < HOSTS; i++)
        close(stage.agent_ends[i]);
    return outcome;
}

#define EVENT(what, ...) {.kind = (what), .host = __VA_ARGS__}
#define PLAY(keeps_going, ...) play(keeps_going, (const struct event[]){__VA_ARGS__, {0}})
#define ENDS(host, status) EVENT(EXITS, host, .number = (status)), EVENT(IS_DONE, host)

static void assert_outcome(struct outcome got, int status, enum end_cause cause, const char *stops)
{
    assert_int_equal(got.status, status);
    assert_int_equal(got.cause, cause);
    assert_string_equal(got.stops, stops);
}

TEST(a_job_succeeds_when_every_host_is_done)
{
    assert_outcome(PLAY(false, ENDS(0, 0), ENDS(1, 0)), 0, CAUSE_NONE, "");
}

TEST(the_first_failure_decides_and_stops_the_others_once)
{
    assert_outcome(PLAY(false, ENDS(0, 3), ENDS(1, 4)), 3, CAUSE_TASK_FAILED, "15/2000");
}

TEST(an_announced_failure_stops_them_before_the_exit)
{
    assert_outcome(PLAY(false, EVENT(SAYS, 0, .line = "failed 5"), ENDS(1, 143), ENDS(0, 5)), 5,
                   CAUSE_TASK_FAILED, "15/2000");
}

TEST(a_command_that_keeps_going_stops_nobody)
{
    assert_outcome(PLAY(true, ENDS(0, 3), ENDS(1, 0)), 3, CAUSE_TASK_FAILED, "");
}

TEST(a_lost_host_displaces_only_the_failure_of_another)
{
    assert_outcome(PLAY(false, ENDS(1, 1), EVENT(IS_LOST, 0)), EXIT_HOST_LOST, CAUSE_HOST_LOST,
                   "15/2000");
    assert_outcome(PLAY(false, EVENT(EXITS, 0, .number = 1), EVENT(IS_LOST, 0), ENDS(1, 143)), 1,
                   CAUSE_TASK_FAILED, "15/2000");
}

TEST(a_notice_gives_time_to_save_which_no_later_failure_cuts_short)
{
    assert_outcome(PLAY(false, EVENT(GETS_NOTICE, 0), ENDS(0, 1), ENDS(1, 0)), EXIT_PREEMPTED,
                   CAUSE_PREEMPTED, "15/25000");
}

TEST(a_signal_is_passed_on_and_is_the_status)
{
    assert_outcome(PLAY(false, EVENT(LAUNCHER_GETS, 0, .number = SIGHUP), ENDS(0, 0), ENDS(1, 1)),
                   129, CAUSE_SIGNAL, "1/2000");
}

TEST(a_surprise_kills_so_that_nothing_is_saved)
{
    assert_outcome(
        PLAY(false, EVENT(SAYS, 0, .line = "surprise jax train.py:3"), ENDS(0, 137), ENDS(1, 137)),
        EXIT_USAGE, CAUSE_SURPRISE, "9/0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_succeeds_when_every_host_is_done),
        cmocka_unit_test(the_first_failure_decides_and_stops_the_others_once),
        cmocka_unit_test(an_announced_failure_stops_them_before_the_exit),
        cmocka_unit_test(a_command_that_keeps_going_stops_nobody),
        cmocka_unit_test(a_lost_host_displaces_only_the_failure_of_another),
        cmocka_unit_test(a_notice_gives_time_to_save_which_no_later_failure_cuts_short),
        cmocka_unit_test(a_signal_is_passed_on_and_is_the_status),
        cmocka_unit_test(a_surprise_kills_so_that_nothing_is_saved),
    };
    return cmocka_run_group_tests_name("attempt", tests, NULL, NULL);
}
