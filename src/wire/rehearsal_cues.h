/* In a rehearsal, the plugin describes each launch to the launcher and waits for its cue, so that
 * the script stops at an exact place. The frames go over a socket in the virtual host's folder. */
#pragma once

#define REHEARSAL_CUE_SOCKET "cues.sock"

/* In the rehearsal's folder. A launch's line is written before its frame is sent. */
#define REHEARSAL_EVENTS "events"

enum rehearsal_cue {
    CUE_ASK = 1, /* u64 kind, u64 held, u64 result bytes, list of (u64 age, u32 is computed,
                    u64 sizes, u64 bytes), as rehearse/steps.h has them */
    CUE_GO = 2,
};
