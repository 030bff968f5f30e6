/* Which repairs a job goes without. */
#pragma once

#include "job/run.h"

/* Checks the names against the table, and hands them to every worker, with "all" spelled out. */
int skipped_repairs_read(const struct run *run, struct request *request, struct error *err);
