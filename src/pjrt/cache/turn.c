#include "pjrt/cache/entry.h"

#include "base/file.h"
#include "base/hash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

/* Each key has one byte of one file, so no lock outlives its process or needs removing. */
int turn_take(const char *folder, const struct buf *key)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/turns", folder);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    struct flock lock = {.l_type = F_WRLCK,
                         .l_start = (off_t)(hash_bytes(HASH_START, key->data, key->size) % INT_MAX),
                         .l_len = 1};
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &lock) == 0)
        return fd;
    /* If that compile is not saved, those who have waited must not now queue behind each other. */
    lock.l_type = F_RDLCK;
    while (fcntl(fd, F_OFD_SETLKW, &lock) < 0 && errno == EINTR) {
    }
    fd_close(&fd);
    return -1;
}

/* Closing would not do, since a child that was forked meanwhile shares the lock. */
void turn_end(int turn)
{
    if (turn >= 0)
        fcntl(turn, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
    fd_close(&turn);
}
