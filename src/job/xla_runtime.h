/* The runtimes that torch_xla once had besides the TPU's: XRT, and CUDA. */
#pragma once

#include "job/run.h"

/* Explains a request for one that is gone, and adds to `request->settings` what serves instead. */
int xla_runtime_choose(const struct run *run, const struct survey *survey, struct request *request,
                       struct error *err);
