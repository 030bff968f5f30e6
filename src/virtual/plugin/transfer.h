/* Moves arrays to, from and between devices. The executor sees only row-major arrays. */
#pragma once

#include "pjrt/calls.h"

void transfer_install(PJRT_Api *api);
