/* Names what no repair can make work on a TPU, before anything opens it. */
#pragma once

#include "job/run.h"

/* Fails for what is certain to, unless --no-checks is given; warns of the rest. */
int obstacles_check(const struct run *run, const struct request *request, const struct plan *plan,
                    struct error *err);
