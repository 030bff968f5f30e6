/* Compiling ahead of time, for a slice that this process does not have. */
#pragma once

#include "pjrt/calls.h"

void described_install(PJRT_Api *api);
