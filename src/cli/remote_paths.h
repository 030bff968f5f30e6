/* What this machine's paths are likely to be on another, whose home folder may differ. */
#pragma once

#include "cli/command.h"

/* "~/rest" for an absolute path within the home folder, else NULL. */
const char *remote_path_in_home(const struct invocation *call, const char *path);

/* Where a host may have the job's folder, likeliest first. The last is "~", unless --workdir names
 * the only one. */
struct strings remote_folders(const struct invocation *call);
