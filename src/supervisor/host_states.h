/* Works out each host's state from what the launcher knows of its processes. */
#pragma once

#include "supervisor/attempt_state.h"
#include "view/status.h"

struct job_status {
    struct status status; /* without the time elapsed */
    bool is_joining;      /* some rank has yet to open the TPU */
    bool has_joined;      /* all of them have */
    bool is_traced;
};

/* `paces` has an entry for each host, which is brought up to date. */
struct job_status job_status(struct arena *arena, const struct attempt *attempt, struct pace *paces,
                             uint64_t now_ms);
