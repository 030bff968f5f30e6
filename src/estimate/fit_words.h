/* The words that `estimate-memory` and `launch` share for sizes, plans and ways out. */
#pragma once

#include "base/text.h"
#include "estimate/fit.h"

struct byte_count fit_size(double bytes);

/* "fsdp + checkpointing". */
const char *fit_plan_name(struct arena *arena, struct memory_plan plan);

/* "--shard", "fsdp", "--gradient-checkpointing". */
struct strings fit_plan_flags(struct arena *arena, struct memory_plan plan);

/* The flags of `launch` that give this precision; none where the script decides. */
struct strings fit_precision_flags(struct arena *arena, enum precision precision);

/* "14.61G of 15.48G on each device (94%, a tight fit)". */
const char *fit_usage(struct arena *arena, const struct footprint *footprint, double hbm);

/* Each single change to the workload with which some plan fits, and that plan. */
struct strings fit_remedies(struct arena *arena, const struct scenario *scenario);
