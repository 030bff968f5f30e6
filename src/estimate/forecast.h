/* Memory at launch: what can be told from the script's arguments and a model on this machine. */
#pragma once

#include "estimate/arguments.h"
#include "hosts/target.h"

/* Both set `request->stores_bf16`, with a warning, for mixed precision that fits no other way. */

/* Sets `request->shard` for --shard auto, and says why. */
void forecast_choose_sharding(const struct target *target, struct request *request);

/* Warns if the model will not fit as `request` has it. */
void forecast_warn(const struct target *target, struct request *request);

/* precision.c: in which types a job on a TPU keeps its tensors. */

enum precision precision_of_job(const struct target *target, const struct request *request,
                                const struct script_arguments *arguments);

/* Whether the user has set XLA_USE_BF16 or its kin, to on or off, which leaves us no choice. */
bool precision_is_pinned(const struct target *target);

/* Without the repair that keeps fp32 weights, Accelerate's bf16 stores everything in bf16. It sets
 * XLA_USE_BF16 only once the script runs, by when torch_xla may have read it. */
bool precision_needs_bf16_variable(const struct job_spec *spec);
