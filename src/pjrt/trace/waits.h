/* Follows reads from a device, and whatever else the host is known to wait for. */
#pragma once

#include "pjrt/calls.h"

void waits_intercept(PJRT_Api *api);
