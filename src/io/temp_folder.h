/* A temporary folder that is removed even if this process is killed. */
#pragma once

#include <sys/types.h>

struct temp_folder {
    pid_t keeper; /* the process that makes the folder, and waits for this one's end */
    int lifeline;
};

/* As mkdtemp. Call it before any thread is started. */
char *temp_folder_create(struct temp_folder *temp, char *pattern);

/* From now on, removing the folder is up to the caller. Accepts a zeroed struct. */
void temp_folder_release(struct temp_folder *temp);
