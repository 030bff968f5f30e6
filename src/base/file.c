#include "base/file.h"

#include "base/text.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_CHUNK = 16384, OPEN_FOLDERS = 16, MAX_LINKS = 40 };

void fd_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int fd_write_all(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fd_read_exactly(int fd, void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = read(fd, (char *)bytes + done, size - done);
        if (got == 0)
            errno = ECONNRESET;
        if (got > 0)
            done += (size_t)got;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

int fd_read_all(int fd, size_t limit, struct buf *out)
{
    for (size_t total = 0; total <= limit;) {
        char *room = buf_reserve(out, READ_CHUNK);
        if (!room) {
            errno = ENOMEM;
            return -1;
        }
        ssize_t got = read(fd, room, READ_CHUNK);
        if (got == 0)
            return 0;
        if (got > 0) {
            buf_commit(out, (size_t)got);
            total += (size_t)got;
        } else if (errno != EINTR) {
            return -1;
        }
    }
    errno = EFBIG;
    return -1;
}

int fd_from_bytes(const struct buf *bytes)
{
    errno = ENOMEM;
    int fd = bytes->failed ? -1 : memfd_create("slicerun", MFD_CLOEXEC);
    if (fd >= 0 && (fd_write_all(fd, bytes->data, bytes->size) < 0 || lseek(fd, 0, SEEK_SET) < 0))
        fd_close(&fd);
    return fd;
}

int file_read(const char *path, size_t limit, struct buf *out, struct error *err)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0 && fd_read_all(fd, limit, out) == 0)
        return 0;
    if (errno == EFBIG)
        return error_set(err, "%s is larger than the limit of %s", path,
                         text_from_bytes((int64_t)limit).text);
    return error_errno(err, "cannot read %s", path);
}

int file_write(const char *path, const void *bytes, size_t size, struct error *err)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd < 0 || fd_write_all(fd, bytes, size) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static int follow_links(const char *path, struct buf *target)
{
    buf_puts(target, path);
    for (int i = 0; i < MAX_LINKS && !target->failed; i++) {
        char link[PATH_MAX];
        ssize_t size = readlink(target->data, link, sizeof link);
        if (size <= 0)
            return 0;
        const char *slash = strrchr(target->data, '/');
        buf_truncate(target, *link == '/' || !slash ? 0 : (size_t)(slash + 1 - target->data));
        buf_append(target, link, (size_t)size);
    }
    errno = target->failed ? ENOMEM : ELOOP;
    return -1;
}

static int copy_access(int fd, const struct stat *old)
{
    if (fchown(fd, old->st_uid, old->st_gid) < 0 && errno != EPERM && errno != EINVAL)
        return -1;
    return fchmod(fd, old->st_mode & ALLPERMS);
}

int draft_open(struct draft *draft, const char *path, int number, struct error *err)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode))
        return error_set(err, "cannot write %s: it is not a regular file", path);
    if ((exists && access(path, W_OK) < 0) || follow_links(path, &draft->target) < 0)
        return error_errno(err, "cannot write %s", path);

    buf_printf(&draft->path, "%s.%d.tmp", draft->target.data, number);
    const char *name = draft->path.failed ? "" : draft->path.data;
    unlink(name);
    draft->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (draft->fd < 0 || (exists && copy_access(draft->fd, &old) < 0))
        return error_errno(err, "cannot write %s", path);
    return draft->fd;
}

int draft_publish(struct draft *draft)
{
    if (rename(draft->path.data, draft->target.data) < 0)
        return -1;
    fd_close(&draft->fd);
    return 0;
}

void draft_close(struct draft *draft)
{
    if (draft->fd >= 0)
        unlink(draft->path.data);
    fd_close(&draft->fd);
    buf_free(&draft->path);
    buf_free(&draft->target);
}

int file_replace(const char *path, const void *bytes, size_t size, struct error *err)
{
    SCOPED(draft_close) struct draft draft = {.fd = -1};
    int fd = draft_open(&draft, path, getpid(), err);
    if (fd < 0)
        return -1;
    if (fd_write_all(fd, bytes, size) < 0 || fsync(fd) < 0 || draft_publish(&draft) < 0)
        return error_errno(err, "cannot write %s", path);
    return 0;
}

bool file_is_regular(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode);
}

bool file_is_folder(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

bool file_is_binary(const char *path)
{
    char magic[SELFMAG];
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fd_read_exactly(fd, magic, SELFMAG) == 0 && !memcmp(magic, ELFMAG, SELFMAG);
}

int folder_create(const char *path, struct error *err)
{
    char partial[PATH_MAX];
    size_t size = strlen(path);
    if (size == 0 || size >= sizeof partial)
        return error_set(err, "cannot create a folder with a name of %zu bytes", size);
    if (file_is_folder(path))
        return 0;

    for (size_t end = 1; end <= size; end++) {
        if (path[end] != '/' && path[end] != '\0')
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        if (mkdir(partial, 0700) < 0) {
            int cause = errno;
            if (!file_is_folder(partial)) {
                errno = cause;
                return error_errno(err, "cannot create the folder %s", partial);
            }
        }
    }
    return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *info, UNUSED int type,
                        UNUSED struct FTW *position)
{
    remove(path);
    return 0;
}

void folder_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}
