/* PJRT's calls for compiling, saving and inspecting programs. */
#pragma once

#include "virtual/plugin/program.h"

struct PJRT_LoadedExecutable {
    PJRT_Executable *program;
    atomic_bool is_deleted;
};

void executable_install(PJRT_Api *api);
