/* Has the kernel refuse this process, and all that it starts, any change to the user's files.
 *
 * `open_paths` stay writable, and so do devices, /proc and /dev/shm. Neither way needs privileges.
 * Each returns -1 with errno set if this system does not offer it. */
#pragma once

#include "base/arena.h"

/* From Linux 5.19, where it is switched on. */
int confine_by_landlock(struct strings open_paths);

/* From Linux 5.12, where users may have namespaces. The process must have one thread. */
int confine_by_mounts(struct strings open_paths);
