/* Tells clients that every array is row-major. torch_xla 2.5 aborts if it is not told. */
#pragma once

#include "pjrt/abi.h"

void layout_install(PJRT_Api *api);
