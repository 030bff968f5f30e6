#include "pjrt/cache/entry.h"

#include "base/file.h"
#include "base/hash.h"
#include "wire/wire.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define TAG "slicerun compiled program, version 1"

enum {
    MAX_ENTRY_BYTES = INT32_MAX,
    MIN_FREE_BYTES = 1 << 30, /* as in the survey, and in jax_cache.py */
    PIECE_BYTES = 8 << 20,
};

static void put_path(struct buf *path, const char *folder, const struct buf *key)
{
    buf_printf(path, "%s/pjrt-%016" PRIx64, folder, hash_bytes(HASH_START, key->data, key->size));
}

const char *entry_read(const char *folder, const struct buf *key, struct buf *storage, size_t *size)
{
    SCOPED_BUF path = {0};
    put_path(&path, folder, key);
    SCOPED_FD fd = path.failed ? -1 : open(path.data, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 || fd_read_all(fd, MAX_ENTRY_BYTES, storage) < 0)
        return NULL;

    struct frame frame = {.next = storage->data, .left = storage->size};
    const char *tag = frame_string(&frame);
    size_t key_size;
    const char *its_key = frame_bytes(&frame, &key_size);
    const char *program = frame_bytes(&frame, size);
    uint64_t checksum = frame_u64(&frame);
    if (frame.malformed || strcmp(tag, TAG) != 0 || key_size != key->size ||
        memcmp(its_key, key->data, key_size) != 0 ||
        checksum != hash_bytes(HASH_START, program, *size))
        return NULL;
    futimens(fd, NULL); /* what was used last is removed last */
    return program;
}

static bool has_room(const char *folder, size_t size)
{
    static atomic_flag has_warned = ATOMIC_FLAG_INIT;
    struct statvfs disk;
    if (statvfs(folder, &disk) < 0 || disk.f_blocks == 0 || /* some file systems do not say */
        (uint64_t)disk.f_bavail * disk.f_frsize >= MIN_FREE_BYTES + (uint64_t)size)
        return true;
    if (!atomic_flag_test_and_set(&has_warned))
        fprintf(
            stderr,
            "slicerun: warning: the disk of %s is nearly full, so compiled programs are not kept\n",
            folder);
    return false;
}

/* In pieces, since every rank is writing its own at the same moment. */
static bool write_while_room(int fd, const char *folder, const struct buf *content)
{
    for (size_t done = 0; done < content->size; done += PIECE_BYTES) {
        size_t left = content->size - done;
        if (!has_room(folder, left) ||
            fd_write_all(fd, content->data + done, left < PIECE_BYTES ? left : PIECE_BYTES) < 0)
            return false;
    }
    return true;
}

/* A write past `ulimit -f` would kill the process. */
static bool is_within_limit(size_t size)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) < 0 || size <= limit.rlim_cur;
}

void entry_write(const char *folder, const struct buf *key, const char *program, size_t size)
{
    if (key->size + size >= MAX_ENTRY_BYTES)
        return;
    SCOPED_BUF content = {0};
    wire_put_string(&content, TAG);
    wire_put_bytes(&content, key->data, key->size);
    wire_put_bytes(&content, program, size);
    wire_put_u64(&content, hash_bytes(HASH_START, program, size));

    SCOPED_BUF path = {0};
    SCOPED_BUF draft = {0};
    put_path(&path, folder, key);
    buf_printf(&draft, "%s/draft-XXXXXX", folder);
    if (content.failed || path.failed || draft.failed || !is_within_limit(content.size))
        return;
    /* Unlike file_replace, this needs no fsync, and writers on other hosts cannot collide. */
    SCOPED_FD fd = mkostemp(draft.data, O_CLOEXEC);
    if (fd >= 0 && (!write_while_room(fd, folder, &content) || rename(draft.data, path.data) < 0))
        unlink(draft.data);
}
