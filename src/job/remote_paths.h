/* What this machine's paths are likely to be on another, whose home folder may differ. */
#pragma once

#include "job/invocation.h"

/* "~/rest" for an absolute path within the home folder, else NULL. */
const char *remote_path_in_home(const struct invocation *call, const char *path);

/* Where a host may have the job's folder, likeliest first. The last is "~", unless --workdir names
 * the only one. If that is relative, it is to the home folder once any host is remote. */
struct strings remote_folders(const struct invocation *call, bool is_remote);
