/* Follows each execution from its launch to its end on the device. */
#pragma once

#include "pjrt/calls.h"

void launches_intercept(PJRT_Api *api);
