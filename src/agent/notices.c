#include "agent/notices.h"

#include "base/task_queue.h"
#include "base/text.h"
#include "io/loop.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "machine/metadata.h"
#include "wire/agent_protocol.h"

#include <poll.h>
#include <unistd.h>

/* Maintenance is announced minutes ahead, and preemption only thirty seconds. */
enum { MAINTENANCE_INTERVAL_MS = 10000 };

/* NULL where there is none to ask. */
static const char *find_server(struct arena *arena)
{
    struct env env = env_from_strings(arena, environ);
    return env_get(env, "TPU_SKIP_MDS_QUERY") ? NULL
                                              : discover_metadata_server(machine_root(env), env);
}

static bool is_maintenance_due(struct arena *arena, const char *server)
{
    return text_equal(metadata_peek(arena, server, "maintenance-event"),
                      "TERMINATE_ON_HOST_MAINTENANCE");
}

enum notice notices_ask(void)
{
    SCOPED_ARENA arena = {0};
    const char *server = find_server(&arena);
    const char *preempted = server ? metadata_peek(&arena, server, "preempted") : NULL;
    if (text_equal(preempted, "TRUE"))
        return NOTICE_PREEMPTION;
    return preempted && is_maintenance_due(&arena, server) ? NOTICE_MAINTENANCE : NOTICE_NONE;
}

/* The shutdown begins as the key changes, so polling could be too late to tell the launcher. */
static bool await_preemption(struct arena *arena, const char *server)
{
    const char *value = metadata_peek(arena, server, "preempted");
    if (text_equal(value, "FALSE"))
        value = metadata_await_change(arena, server, "preempted");
    return text_equal(value, "TRUE");
}

static void *watch(UNUSED void *context)
{
    SCOPED_ARENA lasting = {0};
    const char *server = find_server(&lasting);
    for (uint64_t maintenance_at_ms = 0; server;) {
        SCOPED_ARENA arena = {0};
        uint64_t start_ms = loop_now_ms();
        if (start_ms >= maintenance_at_ms) {
            maintenance_at_ms = start_ms + MAINTENANCE_INTERVAL_MS;
            if (is_maintenance_due(&arena, server))
                kill(getpid(), NOTICE_SIGNALS + NOTICE_MAINTENANCE);
        }
        if (await_preemption(&arena, server))
            kill(getpid(), NOTICE_SIGNALS + NOTICE_PREEMPTION);
        uint64_t spent_ms = loop_now_ms() - start_ms;
        if (spent_ms < NOTICE_INTERVAL_MS)
            poll(NULL, 0, (int)(NOTICE_INTERVAL_MS - spent_ms));
    }
    return NULL;
}

void notices_watch(void)
{
    pthread_t thread;
    if (thread_start(&thread, watch, NULL) == 0)
        pthread_detach(thread);
}
