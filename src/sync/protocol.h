/* What a sender and `slicerun receive` on one host say to each other.
 *
 *     receiver:  marker            PLAN                                    DONE
 *     sender:            MANIFEST        (FILE (DATA | KEEP)...)...  COMMIT
 *
 * Files gather in a scratch folder, and nothing else changes before COMMIT. The receiver may end
 * with FAILED at any time, and says DONE at once if PLAN says that nothing changes. Both ends
 * block, so each is a process of its own, on an ssh session beside the agent's. A wanted file that
 * has vanished is not sent, and the host keeps what it has. */
#pragma once

#define SYNC_MARKER "\x01slicerun receive\x01"

/* A whole block that the old copy has at the same place is not sent again. */
enum { SYNC_BLOCK_SIZE = 1 << 17 };

enum sync_message {
    SYNC_MANIFEST = 1, /* what sync/manifest.c writes */
    SYNC_FILE = 2,     /* u32 entry */
    SYNC_DATA = 3,     /* bytes */
    SYNC_KEEP = 8,     /* u64 hash of the block */
    SYNC_COMMIT = 4,   /* u32 0 */

    SYNC_PLAN =
        5, /* string folder, u32 whether it is the source, u32 whether anything is to change, list
              of string to delete, list of (u32 entry wanted, list of u64 hash of an old block) */
    SYNC_DONE = 6,   /* u32 deleted, u32 spared for being in use */
    SYNC_FAILED = 7, /* string message, string hint */
};
