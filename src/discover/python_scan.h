/* Reads one Python file for signs of how it must be started, without running it. */
#pragma once

#include "base/arena.h"
#include "plan/traits.h"

struct python_source {
    const char *path; /* for the evidence */
    const char *text;
    size_t size;
    bool is_main; /* otherwise its `if __name__ == "__main__"` block never runs */
};

/* Adds to `traits`. Returns every name that may be an imported module; a relative one keeps its
 * leading dots. */
struct strings python_scan(struct arena *arena, const struct python_source *source,
                           struct traits *traits);
