/* Large stand-ins are zeros in the host's memory. Written to a file, they take no room there. */
#include "virtual/preload/wrap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_HOLE = 256 * 1024 };

static bool is_blank(const char *bytes, size_t size)
{
    return size >= SMALLEST_HOLE && !*bytes && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Only at the end of a file is a hole the same as zeros. */
static bool extend(int fd, size_t size)
{
    int saved = errno;
    struct stat info;
    bool is_done = fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
                   lseek(fd, 0, SEEK_CUR) == info.st_size &&
                   ftruncate(fd, info.st_size + (off_t)size) == 0 && lseek(fd, 0, SEEK_END) >= 0;
    errno = saved;
    return is_done;
}

WRAPPER(ssize_t, write, (int fd, const void *bytes, size_t size))
{
    FIND_NEXT(write);
    return is_blank(bytes, size) && extend(fd, size) ? (ssize_t)size : next(fd, bytes, size);
}

WRAPPER(size_t, fwrite, (const void *items, size_t size, size_t count, FILE *file))
{
    FIND_NEXT(fwrite);
    if (is_blank(items, size * count) && fflush(file) == 0 && extend(fileno(file), size * count))
        return fseeko(file, 0, SEEK_END) == 0 ? count : 0;
    return next(items, size, count, file);
}

/* NumPy reserves the room first. */
#define RESERVES(name)                                                                             \
    WRAPPER(int, name, (int fd, int mode, off64_t start, off64_t size))                            \
    {                                                                                              \
        FIND_NEXT(name);                                                                           \
        return mode == FALLOC_FL_KEEP_SIZE ? 0 : next(fd, mode, start, size);                      \
    }

RESERVES(fallocate)
RESERVES(fallocate64)

/* Signal handlers call write, and must not be the first to look for it. */
__attribute__((constructor)) static void find_write(void)
{
    int saved = errno;
    wrap_write(-1, "", 0);
    errno = saved;
}
