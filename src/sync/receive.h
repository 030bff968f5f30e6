/* `slicerun receive`: a host's end of a sync, on standard input and output. */
#pragma once

#include "base/arena.h"

/* Returns the exit status. */
int receive_main(struct arena *arena);
