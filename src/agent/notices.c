#include "agent/notices.h"

#include "base/text.h"
#include "machine/discover.h"
#include "machine/machine.h"
#include "machine/metadata.h"

#include <stdio.h>
#include <unistd.h>

/* Maintenance is announced a minute or more ahead, and preemption only thirty seconds. */
enum { POLLS_PER_MAINTENANCE_POLL = 10 };

static bool reads(struct arena *arena, const char *server, const char *key, const char *wanted)
{
    return text_equal(metadata_peek(arena, server, key), wanted);
}

bool notices_poll(struct notices *notices)
{
    SCOPED_ARENA arena = {0};
    if (!notices->has_looked) {
        struct env env = env_from_strings(&arena, environ);
        const char *server = discover_metadata_server(machine_root(env), env);
        if (server && !env_get(env, "TPU_SKIP_MDS_QUERY"))
            snprintf(notices->server, sizeof notices->server, "%s", server);
        notices->has_looked = true;
    }
    if (!*notices->server)
        return false;
    if (notices->polls++ % POLLS_PER_MAINTENANCE_POLL == 0) {
        notices->is_maintenance_due =
            reads(&arena, notices->server, "maintenance-event", "TERMINATE_ON_HOST_MAINTENANCE");
    }
    return notices->is_maintenance_due || reads(&arena, notices->server, "preempted", "TRUE");
}
