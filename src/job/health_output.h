/* Prints findings. Hosts with the same one share a line, and a command. */
#pragma once

#include "doctor/health.h"
#include "job/run.h"

/* Leaves out what is below `least`. */
void health_append_text(struct buf *out, const struct run *run, struct health_findings findings,
                        enum health_level least);
/* An object with these members, and then "workers". */
void health_append_entry_json(struct buf *out, const struct env_var *fields, size_t count,
                              struct numbers workers);

/* An array of such objects. */
void health_append_json(struct buf *out, const struct run *run, struct health_findings findings);
