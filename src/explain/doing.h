/* What a stalled rank is doing, judged from its stack and the tracer's counts. */
#pragma once

#include "explain/stall.h"

/* In the order of blame: the others wait for the earlier kinds. */
enum doing {
    DOING_STOPPED,
    DOING_EXITED,
    DOING_FINISHED,  /* the script is over, and its process is ending */
    DOING_OTHER,     /* something that needs no other rank, as far as we can tell */
    DOING_JOINING,   /* opening the TPU, or a process group */
    DOING_EXCHANGING /* in a collective, or waiting for a device that may be in one */
};

enum doing member_doing(const struct member *member);

static inline bool doing_is_waiting(enum doing doing)
{
    return doing >= DOING_JOINING;
}
