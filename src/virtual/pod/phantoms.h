/* In a rehearsal only the job's first process runs. The rest are phantoms, taken to do as it does.
 */
#pragma once

#include "virtual/pod/claim.h"

/* The claims of the whole job in task order, one slice after another, given the first. */
const struct claim *const *phantoms_claim(struct arena *arena, const struct shape *shape,
                                          const struct claim *first);
