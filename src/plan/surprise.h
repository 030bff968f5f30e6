/* What a task may catch the script doing that shows the plan to be wrong, and what follows
 * from that. python/slicerun/_task/surprises.py has the other copy of the names. */
#pragma once

#include "plan/planner.h"

#define SURPRISES_VARIABLE "SLICERUN_SURPRISES"

struct surprise {
    const char *name;
    const char *deed;  /* "opened the TPU with JAX" */
    const char *model; /* the --process-model that suits it */
};

/* NULL for an unknown name. */
const struct surprise *surprise_find(const char *name);

/* The names of those that would refute this plan, with commas; or NULL for none. */
const char *surprises_for(const struct planner *p);

/* What it shows the script to be. They borrow `where`, which is the line of the script. */
struct traits surprise_traits(const struct surprise *surprise, const char *where);
