/* The files by which libtpu keeps a second process off the chips. */
#pragma once

#include "doctor/checkup/checkup.h"

/* Those that exist. No lock is taken, so a job that is starting is not disturbed. */
struct lock_file *lock_files_find(struct arena *arena, const char *root, size_t *count);

/* Removes each that this process can lock, while it holds the lock: so never a live one. */
void lock_files_remove_stale(const char *root);
