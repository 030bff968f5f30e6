/* Keeps a rehearsal from changing anything of the user's, and says what it kept the script from.
 *
 * The kernel refuses the task's writes (confine.h). Before they get that far, a preloaded library
 * leads them into a scratch copy of the file system (rehearse/shadow), and python/slicerun/
 * _rehearsal does the same for buckets. `folder` is the rehearsal's. */
#pragma once

#include "base/env.h"
#include "io/install.h"

#include <stdint.h>

/* guard.c */

/* The words that put the command after them under guard, as a task of a rehearsal. */
struct strings guard_wrapper(struct arena *arena, const struct install *install);

/* `slicerun guard COMMAND`. It returns only if it fails. */
int guard_main(struct arena *arena, struct strings command, struct env env, struct error *err);

/* notes.c */

/* Sentences for the report, on writes, trackers, weights and control flow. */
struct strings guard_notes(struct arena *arena, const char *folder);

/* The host RAM that a host's processes would have needed for PyTorch's weights, or 0. */
int64_t guard_weight_bytes(const char *folder);

/* The rest is for this folder. */

#define GUARD_FOLDER "guard"
