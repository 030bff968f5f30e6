/* What --dry-run prints. */
#pragma once

#include "plan/plan.h"

/* Returns the exit status, or -1. */
int plan_print(const struct plan *plan, struct numbers workers, bool as_json, struct error *err);
