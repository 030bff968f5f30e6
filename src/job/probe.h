/* Finds where each host of a pod lies, by starting the whole slice once. */
#pragma once

#include "job/run.h"
#include "topology/layout.h"

/* The target must still be whole. The result is kept for later runs. */
int probe_run(struct run *run, struct layout *layout, struct error *err);

/* What each process of a job runs: the checks of a slice of so many `devices`, or for 0 the probe.
 */
struct strings probe_command(const struct run *run, int devices);

/* `slicerun probe DEVICES PYTHON...`, on each host: becomes slicerun-probe, on that Python's
 * libtpu. */
int probe_main(struct invocation *call, struct error *err);
