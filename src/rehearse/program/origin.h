/* Where in the user's code an instruction came from. */
#pragma once

#include "rehearse/program/hlo.h"

/* "train.py:31", or "train.py:31, in flax/linen/linear.py:279" where the user's line calls an
 * installed package. For an argument of the program, its name. "" if the module does not say. */
const char *origin_of(struct arena *arena, const struct hlo_module *module,
                      const struct hlo_instruction *instruction);

/* Much quicker. Instructions with one key have one origin, unless they are arguments. */
uint64_t origin_key(const struct hlo_instruction *instruction);
