/* Where the cores of this process meet. Those that disagree wait here like those whose peers are
 * late, until python/slicerun/_executor/gate.py names them and halts the gate. */
#pragma once

#include "virtual/executor/exchange.h"

struct halt {
    int code;
    char message[4096];
};

/* Blocks until each part, in order, has been exchanged with `group`, which has a byte for each
 * rank. The last member to come does the arithmetic. Returns NULL unless the gate has halted. */
const struct halt *gate_meet(int rank, struct ffi_string group, const struct part *parts,
                             size_t count);
