/* What a rehearsal's guard, the library that it preloads, and python/slicerun/_rehearsal share. */
#pragma once

/* The folder that has the files below. */
#define GUARD_VARIABLE "SLICERUN_GUARD"

/* The paths that are really written, one to a line. */
#define GUARD_OPEN_VARIABLE "SLICERUN_GUARD_OPEN"

/* The root of the file system as the task sees it. Until something is written, a placeholder. */
#define GUARD_SHADOW "shadow"

/* A line for each change that the task believes it has made: one of these letters, and a path. */
#define GUARD_JOURNAL "journal"
enum { JOURNAL_WRITTEN = 'w', JOURNAL_REMOVED = 'r', JOURNAL_REMOTE = 'u' };

#define GUARD_NOTES "notes"     /* a sentence to a line */
#define GUARD_WEIGHTS "weights" /* the most bytes that PyTorch's weights would have taken */

/* A placeholder stands in the shadow for something real that has not been changed. It is a link to
 * this prefix and the real path. */
#define PLACEHOLDER "/././."
