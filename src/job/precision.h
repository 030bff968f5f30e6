/* In which types a job on a TPU keeps its tensors. */
#pragma once

#include "estimate/arguments.h"
#include "job/run.h"

enum precision precision_of_job(const struct run *run, const struct request *request,
                                const struct script_arguments *arguments);

/* Whether the user has set XLA_USE_BF16 or its kin, to on or off, which leaves us no choice. */
bool precision_is_pinned(const struct run *run);

/* Without the repair that keeps fp32 weights, Accelerate's bf16 stores everything in bf16. It sets
 * XLA_USE_BF16 only once the script runs, by when torch_xla may have read it. */
void precision_follow_repairs(struct request *request);
