/* Puts one host's sync into words. They name no host, so that alike hosts share a line. */
#pragma once

#include "sync/send.h"

/* "sent 3 files (1.5K) to ~/project, and deleted 1". */
const char *summary_outcome(struct arena *arena, const struct sender *sender);

/* A line for each change. */
const char *summary_changes(struct arena *arena, const struct sender *sender);

/* NULL unless the host is to be sent very much. */
const char *summary_warning(struct arena *arena, const struct sender *sender);
