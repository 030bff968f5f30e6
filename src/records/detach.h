/* Lets a launcher outlive the terminal, while errors in starting still reach the user. */
#pragma once

#include "records/record.h"

/* Forks, and returns only in the child. The parent waits, and exits as the child does. Call it
 * before any thread or event loop starts. */
int detach_begin(struct error *err);

/* Sends all further output to the record's folder, and lets the parent exit with status 0. */
int detach_commit(const struct record *record, struct error *err);
