/* Reads the flags that say which part of a slice to use. */
#pragma once

#include "job/invocation.h"
#include "topology/selection.h"
#include "topology/slice.h"

int which_read(const struct invocation *call, const struct slice *slice,
               struct selection *selection, struct error *err);

/* The probed layout at `path`. Without one it says that it takes the hosts in worker order, and
 * returns false. */
bool which_recall_layout(struct arena *arena, const char *path, const struct shape *shape,
                         struct layout *layout);

/* Whether the value of --workers or --chips narrows anything. */
bool which_names_any(const char *list);
