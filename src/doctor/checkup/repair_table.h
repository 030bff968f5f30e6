/* The changes that a task makes to other packages. python/slicerun/_repairs has the one table of
 * them, and carries them out. */
#pragma once

#include "doctor/checkup/checkup.h"
#include "io/install.h"

struct repair_row {
    const char *name;
    const char *package;   /* a distribution, or "python" */
    const char *since;     /* the oldest version that needs it */
    const char *before;    /* the first that does not, or NULL */
    const char *when;      /* the kind of job that needs it, such as "tpu" or "shard" */
    const char *needed_by; /* the feature of ours that works through it, or NULL */
    const char *fault;
};

struct repair_table {
    struct repair_row *rows;
    size_t count;
};

int repair_table_read(struct arena *arena, const struct install *install,
                      struct repair_table *table, struct error *err);

/* The names in `list`, which has commas between them. "all" stands for every repair that
 * no feature needs. Refuses a name that the table lacks. */
int repair_table_select(struct arena *arena, struct repair_table table, const char *list,
                        struct strings *names, struct error *err);

/* The installed version of the row's package, if that needs the repair; else NULL. */
const char *repair_row_target(const struct repair_row *row, const struct software *software);
