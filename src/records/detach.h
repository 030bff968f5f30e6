/* Lets a launcher outlive the terminal, while errors in starting still reach the user. */
#pragma once

#include "records/record.h"

/* Returns in a child process; the parent waits for detach_commit, or else exits as the child does.
 * Call it before any thread or event loop starts. Returns a descriptor for detach_commit, or -1. */
int detach_begin(struct error *err);

/* From here on, output goes to the job's folder. */
int detach_commit(int parent_fd, const struct record *record, struct error *err);
