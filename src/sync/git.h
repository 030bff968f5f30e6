/* What a git repository says about its files. Folders are "" or end with a slash. */
#pragma once

#include "sync/ignore.h"

/* Adds the files of `folder` that git tracks or does not ignore, with those of the repositories
 * within it. False if git is missing or refuses. */
bool git_list(struct arena *arena, const char *folder, struct strings *paths);

/* Adds the user's global rules and those of info/exclude, for the repository at `root`. */
void git_read_excludes(struct arena *arena, const char *root, const char *base,
                       struct ignore *ignore);
