/* Queues programs on devices. A call returns at once, with results that are not ready yet. */
#pragma once

#include "pjrt/calls.h"

void execute_install(PJRT_Api *api);
