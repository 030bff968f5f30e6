/* Every host writes a draft, and none renames it before all have theirs on disk. */
#include "base/file.h"
#include "library/agreement.h"
#include "library/checkpoint.h"
#include "library/variables.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct saving {
    const slicerun_trainer *trainer;
    const char *path;
    bool is_writer;
    struct progress progress;
    uint64_t checksum;
    struct draft draft;
    float *room;
    slicerun_error *fault; /* of a read or write, kept until the collectives are over */
};

static void saving_free(struct saving *work)
{
    draft_close(&work->draft);
    free(work->room);
    slicerun_error_destroy(work->fault);
}

static slicerun_error *cannot_write(const struct saving *work, int cause)
{
    return errors_create(SLICERUN_FAILED, "cannot write %s: %s", work->path, strerror(cause));
}

static void put_folder(struct buf *out, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash)
        buf_append(out, path, (size_t)(slash + 1 - path));
    else
        buf_putc(out, '.');
}

static slicerun_error *write_header(const struct saving *work)
{
    SCOPED_BUF header = {0};
    checkpoint_write_header(&header, work->trainer, &work->progress, work->checksum);
    if (header.failed)
        return errors_no_memory();
    int fd = work->draft.fd;
    if (lseek(fd, 0, SEEK_SET) < 0 || fd_write_all(fd, header.data, header.size) < 0)
        return cannot_write(work, errno);
    return NULL;
}

static slicerun_error *begin(struct saving *work)
{
    const slicerun_trainer *trainer = work->trainer;
    TRY(trainer_check_whole(trainer));
    if (trainer->batches > 0) {
        return errors_invalid("cannot save after %d of an update's %d batches; save when "
                              "slicerun_trainer_is_accumulating is false",
                              trainer->batches, trainer->options.accumulation_steps);
    }
    if (!*work->path)
        return errors_invalid("the checkpoint's path is empty");
    if (!work->is_writer)
        return NULL;
    SCOPED_BUF folder = {0};
    put_folder(&folder, work->path);
    work->room = variables_room(trainer);
    if (folder.failed || !work->room)
        return errors_no_memory();
    /* Unlike a process id, the index differs between hosts that share a disk. It also comes again,
     * so that the draft of a job that was killed is removed. */
    struct error err;
    if (folder_create(folder.data, &err) < 0 ||
        draft_open(&work->draft, work->path, trainer->accelerator->process_index, &err) < 0)
        return errors_from(SLICERUN_FAILED, &err);
    return write_header(work);
}

static slicerun_error *write_tensor(struct saving *work, const slicerun_tensor *tensor)
{
    size_t size = slicerun_shape_bytes(&tensor->shape);
    TRY(slicerun_tensor_read(tensor, 0, work->room, size));
    work->checksum += checkpoint_hash(work->room, size);
    return fd_write_all(work->draft.fd, work->room, size) < 0 ? cannot_write(work, errno) : NULL;
}

static slicerun_error *write_variables(struct saving *work)
{
    for (size_t i = 0; i < work->trainer->variable_count; i++) {
        const struct variable *variable = &work->trainer->variables[i];
        SCOPED_TENSOR joined = NULL;
        if (variable->is_sharded)
            TRY(variables_join(work->trainer, variable, &joined));
        if (work->is_writer && !work->fault)
            work->fault =
                write_tensor(work, joined ? joined : work->trainer->slots[variable->slot]);
    }
    return NULL;
}

static slicerun_error *finish(struct saving *work)
{
    slicerun_error *fault = work->fault;
    work->fault = NULL;
    TRY(fault);
    TRY(write_header(work));
    return fsync(work->draft.fd) < 0 ? cannot_write(work, errno) : NULL;
}

static slicerun_error *publish(struct saving *work)
{
    if (draft_publish(&work->draft) < 0)
        return cannot_write(work, errno);
    /* The new name must outlast a power cut too. Some file systems cannot sync a folder. */
    SCOPED_BUF folder = {0};
    put_folder(&folder, work->draft.target.data);
    SCOPED_FD fd = open(buf_text(&folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) < 0 && errno == EIO ? cannot_write(work, errno) : NULL;
}

slicerun_error *slicerun_save_state(const slicerun_trainer *trainer, const slicerun_loader *loader,
                                    const char *path)
{
    REQUIRE(trainer);
    REQUIRE(path);
    slicerun_accelerator *accelerator = trainer->accelerator;
    SCOPED(saving_free)
    struct saving work = {.trainer = trainer,
                          .path = path,
                          .is_writer = accelerator->is_local_main,
                          .progress = {.updates = trainer->updates, .has_position = loader != NULL},
                          .draft.fd = -1};
    if (loader)
        work.progress.position = slicerun_loader_position(loader);
    work.checksum = checkpoint_hash_progress(&work.progress);

    TRY(agreement_on_error(accelerator, begin(&work)));
    TRY(write_variables(&work));
    TRY(agreement_on_error(accelerator, work.is_writer ? finish(&work) : NULL));
    return agreement_on_error(accelerator, work.is_writer ? publish(&work) : NULL);
}
