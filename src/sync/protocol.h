/* What a sender and `slicerun receive` on one host say to each other.
 *
 *     receiver:  marker            PLAN                                    DONE
 *     sender:            MANIFEST        (FILE DATA...)... or rsync  COMMIT
 *
 * Files gather in a scratch folder, and nothing else changes before COMMIT. The receiver may end
 * with FAILED at any time, and says DONE at once if PLAN names no scratch folder. Both ends block,
 * so each is a process of its own, on an ssh session beside the agent's. */
#pragma once

#define SYNC_MARKER "\x01slicerun receive\x01"

/* Within the scratch folder, where rsync puts files under their own paths. */
#define RSYNC_TREE "tree/"

enum sync_message {
    SYNC_MANIFEST = 1, /* what sync/manifest.c writes */
    SYNC_FILE = 2,     /* u32 entry */
    SYNC_DATA = 3,     /* bytes */
    SYNC_COMMIT = 4,   /* u32 whether rsync brought the files */

    SYNC_PLAN = 5,   /* string folder, u32 whether it is the source, optional path of the scratch
                        folder, u32 whether rsync is there, list of string to delete, list of u32
                        entry wanted */
    SYNC_DONE = 6,   /* nothing */
    SYNC_FAILED = 7, /* string message, string hint */
};
