/* The user's private folder on this machine, and the locks by which slicerun's processes there
 * take turns. A lock goes when its descriptor is closed, however the process ends. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

#include <stdint.h>

/* ROOT/tmp/slicerun-UID: the same in every login session, and short enough for a socket's name. */
const char *runtime_folder(struct arena *arena, const char *root, struct error *err);

/* The same path, whether or not the folder is there. */
const char *runtime_path(struct arena *arena, const char *root);

enum runtime_lock_mode { LOCK_SHARED, LOCK_ALONE };

/* Never waits. Returns the descriptor, or -1 with errno EAGAIN if another holds `key`. */
int runtime_lock(const char *root, uint64_t key, enum runtime_lock_mode mode);

/* Whether it is a folder of this user's, and no link, that nobody else may enter. */
bool runtime_is_private(const char *folder);
