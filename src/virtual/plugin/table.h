/* The parts that only fill in functions of the plugin's table. */
#pragma once

#include "pjrt/abi.h"
#include "pjrt/calls.h"
#include "virtual/plugin/program.h"

/* bounded.c */

void bounded_install(PJRT_Api *api); /* after transfer_install, whose reads it builds on */

/* cross_host.c */

void cross_host_install(PJRT_Api *api);

/* executable.c */

struct PJRT_LoadedExecutable {
    PJRT_Executable *program;
    atomic_bool is_deleted;
};

void executable_install(PJRT_Api *api);

/* execute.c */

void execute_install(PJRT_Api *api);

/* layout.c */

void layout_install(PJRT_Api *api);

/* pinned.c */

void pinned_install(PJRT_Api *api);

/* profiler.c */

void profiler_install(PJRT_Api *api);

/* transfer.c */

void transfer_install(PJRT_Api *api);

static inline void table_add_extension(PJRT_Api *api, PJRT_Extension_Base *extension)
{
    extension->next = api->extension_start;
    api->extension_start = extension;
}
