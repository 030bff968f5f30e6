/* Takes the calls of processes that open the virtual TPU, and holds each until its whole slice is
 * there. It plays the part of the driver and of libtpu's slice builder. */
#pragma once

#include "virtual/pod/pod.h"

struct switchboard *switchboard_start(const struct pod *pod);

/* Kills the executors. The process is expected to exit. */
void switchboard_stop(struct switchboard *board);
