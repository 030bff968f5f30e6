/* Serves jax.debug.inspect_array_sharding, which writes its callback's address into a program. */
#pragma once

#include "virtual/plugin/program.h"

/* Tells each callback the sharding that the compiler chose. Call it only while the framework waits
 * for this program to compile: the addresses in a saved program lead nowhere. */
PJRT_Error *inspection_report(struct bytes inspections);
