/* TorchTPU's ranks meet in a file in /dev/shm that is named after their parent process. It never
 * removes the file, and later ranks whose parent has the same id would read the old one. */
#pragma once

#include <sys/types.h>

/* `parent` is this process or one that it has collected, and has no children left. */
void rank_store_remove(pid_t parent);
