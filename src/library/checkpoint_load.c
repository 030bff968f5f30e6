/* The file is read twice: to check it, and then to replace the variables one by one. Building a
 * second state beside the first would not fit on devices that training fills. */
#include "library/agreement.h"
#include "library/checkpoint.h"
#include "library/variables.h"

#include <stdlib.h>

struct loading {
    slicerun_trainer *trainer;
    const char *path;
    struct weights_file file; /* this host's copy, if it has one */
    struct progress progress;
    int source; /* the rank that has the newest */
    bool is_source;
    float *room;
};

static void loading_free(struct loading *work)
{
    weights_file_close(&work->file);
    free(work->room);
}

static slicerun_error *settle(const struct loading *work, slicerun_error *own)
{
    return agreement_on_error(work->trainer->accelerator,
                              errors_context(own, "cannot load %s", work->path));
}

static slicerun_error *open_own_copy(struct loading *work)
{
    work->room = variables_room(work->trainer);
    if (!work->room)
        return errors_no_memory();
    if (!work->trainer->accelerator->is_local_main)
        return NULL;
    slicerun_error *error = weights_file_open(&work->file, work->path);
    if (!error)
        return checkpoint_read_header(&work->file, work->trainer, &work->progress);
    if (slicerun_error_code(error) != SLICERUN_NOT_FOUND)
        return error;
    slicerun_error_destroy(error);
    return NULL;
}

static slicerun_error *choose_source(struct loading *work)
{
    slicerun_accelerator *accelerator = work->trainer->accelerator;
    uint64_t score = work->file.fd >= 0 ? work->progress.updates + 1 : 0;
    TRY(agreement_elect(accelerator, score, &work->source));
    if (work->source < 0)
        return errors_create(SLICERUN_NOT_FOUND, "no host has a checkpoint at %s", work->path);
    work->is_source = agreement_is_mine(accelerator, work->source);
    return agreement_share(accelerator, work->source, &work->progress, sizeof work->progress);
}

static slicerun_error *verify(const struct loading *work)
{
    uint64_t checksum = checkpoint_hash_progress(&work->progress);
    for (size_t i = 0; i < work->trainer->variable_count; i++) {
        const struct variable *variable = &work->trainer->variables[i];
        TRY(weights_file_read(&work->file, variable, work->room));
        checksum += checkpoint_hash(work->room, slicerun_shape_bytes(&variable->shape));
    }
    return checkpoint_check_sum(&work->file, checksum);
}

static slicerun_error *move_loader(const struct loading *work, slicerun_loader *loader)
{
    if (!loader)
        return settle(work, NULL);
    if (!work->progress.has_position)
        return settle(work, errors_invalid("it was saved without a loader; load it without one"));
    slicerun_position before = slicerun_loader_position(loader);
    slicerun_error *own = slicerun_loader_seek(loader, work->progress.position);
    bool has_moved = !own;
    slicerun_error *error = settle(work, own);
    if (error && has_moved)
        slicerun_error_destroy(slicerun_loader_seek(loader, before));
    return error;
}

static slicerun_error *replace_state(const struct loading *work)
{
    slicerun_trainer *trainer = work->trainer;
    slicerun_error *own = NULL; /* the others must not be left in a collective */
    for (size_t i = 0; i < trainer->variable_count; i++) {
        const struct variable *variable = &trainer->variables[i];
        if (work->is_source && !own)
            own = weights_file_read(&work->file, variable, work->room);
        slicerun_error *error = variables_set(trainer, variable, work->room, work->source);
        if (error) {
            slicerun_error_destroy(own);
            return error;
        }
    }
    return settle(work, own ? own : variables_restart(trainer, work->progress.updates, work->room));
}

slicerun_error *slicerun_load_state(slicerun_trainer *trainer, slicerun_loader *loader,
                                    const char *path)
{
    REQUIRE(trainer);
    REQUIRE(path);
    SCOPED(loading_free) struct loading work = {.trainer = trainer, .path = path, .file.fd = -1};
    TRY(settle(&work, open_own_copy(&work)));
    TRY(choose_source(&work));
    TRY(settle(&work, work.is_source ? verify(&work) : NULL));
    TRY(move_loader(&work, loader));
    trainer->is_half_loaded = true;
    TRY(replace_state(&work));
    trainer->is_half_loaded = false;
    return NULL;
}
