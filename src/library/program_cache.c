#include "library/program_cache.h"

#include <stdlib.h>
#include <string.h>

/* Shapes that change all the time must not fill the devices with programs. */
enum { MAX_CACHED = 256 };

/* The most recently used comes first. */
struct cached_program {
    struct cached_program *next;
    slicerun_program program;
    char code[];
};

static void drop_from(struct cached_program **link)
{
    while (*link) {
        struct cached_program *entry = *link;
        *link = entry->next;
        program_close(&entry->program);
        free(entry);
    }
}

void program_cache_clear(slicerun_accelerator *accelerator)
{
    drop_from(&accelerator->programs);
}

/* Takes the entry out of the list. On a miss, the list is left with room for one more. */
static struct cached_program *take(slicerun_accelerator *accelerator, const char *code)
{
    struct cached_program **link = &accelerator->programs;
    for (int seen = 1; *link; link = &(*link)->next, seen++) {
        struct cached_program *entry = *link;
        if (strcmp(entry->code, code) == 0) {
            *link = entry->next;
            return entry;
        }
        if (seen == MAX_CACHED)
            break;
    }
    drop_from(link);
    return NULL;
}

slicerun_error *program_cache_apply(const struct buf *code, const slicerun_tensor *input,
                                    slicerun_tensor **output)
{
    slicerun_accelerator *accelerator = input->accelerator;
    if (code->failed)
        return errors_no_memory();
    struct cached_program *entry = take(accelerator, buf_text(code));
    if (!entry) {
        entry = calloc(1, sizeof *entry + code->size + 1);
        if (!entry)
            return errors_no_memory();
        memcpy(entry->code, buf_text(code), code->size);
        slicerun_error *error = program_open(&entry->program, accelerator, entry->code, code->size);
        if (error) {
            drop_from(&entry);
            return error;
        }
    }
    entry->next = accelerator->programs;
    accelerator->programs = entry;
    return program_launch(&entry->program, &input, output, KEEP_INPUTS);
}
