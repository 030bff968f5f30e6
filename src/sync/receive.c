#include "sync/receive.h"

#include "base/file.h"
#include "base/hash.h"
#include "sync/protocol.h"
#include "sync/tree.h"
#include "wire/lists.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct receiver {
    struct arena *arena;
    struct manifest manifest;
    struct destination destination;
    struct changes changes;
    bool *has_arrived;   /* for each entry */
    const char *scratch; /* NULL if nothing is to change */
};

static int broken(struct error *err)
{
    return error_set(err, "the files did not arrive whole");
}

static size_t count_wanted(const struct receiver *receiver)
{
    size_t count = 0;
    for (size_t i = 0; i < receiver->manifest.count; i++)
        count += receiver->changes.is_wanted[i];
    return count;
}

static int make_plan(struct receiver *receiver, struct error *err)
{
    const struct manifest *manifest = &receiver->manifest;
    struct changes *changes = &receiver->changes;
    changes->is_wanted = arena_array(receiver->arena, manifest->count, sizeof(bool));
    receiver->has_arrived = arena_array(receiver->arena, manifest->count, sizeof(bool));
    if (destination_enter(receiver->arena, manifest, &receiver->destination, err) < 0)
        return -1;
    if (!receiver->destination.exists)
        memset(changes->is_wanted, true, manifest->count);
    else if (!receiver->destination.is_source &&
             changes_find(receiver->arena, manifest, changes, err) < 0)
        return -1;
    if (manifest->is_dry_run || count_wanted(receiver) + changes->extra.count == 0)
        return 0;
    receiver->scratch = scratch_create(receiver->arena);
    return receiver->scratch ? 0
                             : error_errno(err, "cannot write in %s", receiver->destination.name);
}

/* A second name for the old copy, whose blocks are needed even if it vanishes after the plan. */
static const char *pinned_path(const struct receiver *receiver, const struct entry *entry)
{
    return arena_printf(receiver->arena, "%s/%td.old", receiver->scratch,
                        entry - receiver->manifest.entries);
}

static int open_old(const struct receiver *receiver, const struct entry *entry)
{
    const char *path = pinned_path(receiver, entry);
    if (link(entry->path, path) < 0 && !file_is_regular(path)) /* not all file systems can */
        path = entry->path;
    return file_is_regular(path) ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK) : -1;
}

/* A block that cannot be read is given a hash that nothing has. */
static uint64_t read_block(int fd, off_t offset, char block[SYNC_BLOCK_SIZE])
{
    bool is_whole = pread(fd, block, SYNC_BLOCK_SIZE, offset) == SYNC_BLOCK_SIZE;
    return is_whole ? hash_bytes(HASH_START, block, SYNC_BLOCK_SIZE) : 0;
}

static void put_old_blocks(const struct receiver *receiver, const struct entry *entry,
                           struct buf *out)
{
    SCOPED_FD fd =
        receiver->scratch && entry->size >= SYNC_BLOCK_SIZE ? open_old(receiver, entry) : -1;
    uint32_t count = fd < 0 ? 0 : (uint32_t)(entry->size / SYNC_BLOCK_SIZE);
    char block[SYNC_BLOCK_SIZE];
    wire_put_u32(out, count);
    for (off_t i = 0; i < count; i++)
        wire_put_u64(out, read_block(fd, i * SYNC_BLOCK_SIZE, block));
}

static int send_plan(const struct receiver *receiver, struct error *err)
{
    SCOPED_BUF out = {0};
    size_t start = wire_begin(&out, SYNC_PLAN);
    wire_put_string(&out, receiver->destination.name);
    wire_put_u32(&out, receiver->destination.is_source);
    wire_put_u32(&out, receiver->scratch != NULL);
    wire_put_strings(&out, receiver->changes.extra);
    wire_put_u32(&out, (uint32_t)count_wanted(receiver));
    for (uint32_t i = 0; i < receiver->manifest.count; i++) {
        if (receiver->changes.is_wanted[i]) {
            wire_put_u32(&out, i);
            put_old_blocks(receiver, &receiver->manifest.entries[i], &out);
        }
    }
    wire_end(&out, start);
    return out.failed || fd_write_all(STDOUT_FILENO, out.data, out.size) < 0 ? broken(err) : 0;
}

static const char *staged_path(const struct receiver *receiver, size_t index)
{
    return arena_printf(receiver->arena, "%s/%zu", receiver->scratch, index);
}

/* Reads one file's frames, and the frame after them. */
static int stage_file(const struct receiver *receiver, struct buf *storage, struct frame *frame,
                      struct error *err)
{
    size_t index = frame_u32(frame);
    if (index >= receiver->manifest.count)
        return broken(err);
    const struct entry *entry = &receiver->manifest.entries[index];
    const char *path = entry->path;
    receiver->has_arrived[index] = true;
    SCOPED_FD fd = open(staged_path(receiver, index), O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    SCOPED_FD old = entry->size >= SYNC_BLOCK_SIZE ? open_old(receiver, entry) : -1;
    char block[SYNC_BLOCK_SIZE];
    for (;;) {
        if (wire_receive(STDIN_FILENO, storage, frame) < 0)
            return broken(err);
        if (frame->type != SYNC_DATA && frame->type != SYNC_KEEP)
            break;
        size_t size = sizeof block;
        const char *bytes = frame->type == SYNC_DATA ? frame_bytes(frame, &size) : block;
        if (bytes == block && read_block(old, lseek(fd, 0, SEEK_CUR), block) != frame_u64(frame))
            return error_set(err, "%s changed there during the sync", path);
        if (fd_write_all(fd, bytes, size) < 0)
            return error_errno(err, "cannot write %s", path);
    }
    /* NFS tells of a full disk only when a descriptor is closed. */
    return close(dup(fd)) < 0 ? error_errno(err, "cannot write %s", path) : 0;
}

static int commit(struct receiver *receiver, struct error *err)
{
    if (changes_confirm(receiver->arena, &receiver->manifest, &receiver->changes, err) < 0)
        return -1;
    /* Backwards, so that a folder comes after all that is in it. */
    for (size_t i = receiver->changes.extra.count; i-- > 0;) {
        if (commit_delete(receiver->changes.extra.items[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < receiver->manifest.count; i++) {
        const struct entry *entry = &receiver->manifest.entries[i];
        if (receiver->changes.is_wanted[i] && (entry->link || receiver->has_arrived[i]) &&
            commit_entry(entry, staged_path(receiver, i), err) < 0)
            return -1;
    }
    return 0;
}

static int receive(struct receiver *receiver, struct error *err)
{
    SCOPED_BUF storage = {0};
    struct frame frame;
    if (wire_receive(STDIN_FILENO, &storage, &frame) < 0 || frame.type != SYNC_MANIFEST ||
        !manifest_take(receiver->arena, &frame, &receiver->manifest))
        return broken(err);
    if (make_plan(receiver, err) < 0 || send_plan(receiver, err) < 0)
        return -1;
    if (!receiver->scratch)
        return 0;
    if (wire_receive(STDIN_FILENO, &storage, &frame) < 0)
        return broken(err);
    while (frame.type == SYNC_FILE) {
        if (stage_file(receiver, &storage, &frame, err) < 0)
            return -1;
    }
    return frame.type == SYNC_COMMIT ? commit(receiver, err) : broken(err);
}

int receive_main(struct arena *arena)
{
    signal(SIGXFSZ, SIG_IGN);
    fd_write_all(STDOUT_FILENO, SYNC_MARKER, strlen(SYNC_MARKER));
    struct receiver receiver = {.arena = arena};
    struct error err;
    bool has_failed = receive(&receiver, &err) < 0;
    scratch_remove(receiver.scratch);

    SCOPED_BUF out = {0};
    size_t start = wire_begin(&out, has_failed ? SYNC_FAILED : SYNC_DONE);
    if (has_failed) {
        wire_put_string(&out, err.message);
        wire_put_string(&out, err.hint);
    } else {
        wire_put_u32(&out, (uint32_t)receiver.changes.extra.count);
        wire_put_u32(&out, (uint32_t)receiver.changes.used_count);
    }
    wire_end(&out, start);
    fd_write_all(STDOUT_FILENO, out.data, out.size);
    return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
