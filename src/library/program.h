/* A compiled program with a replica on every device. */
#pragma once

#include "library/errors.h"
#include "library/tensor.h"
#include "library/xla_messages.h"

struct slicerun_program {
    slicerun_accelerator *accelerator;
    size_t references; /* 0 for one in the accelerator's own cache */
    PJRT_LoadedExecutable *executable;
    struct signature signature;

    /* So that a launch allocates nothing but its outputs. */
    PJRT_Buffer **buffers;
    int64_t *all_inputs;
};

/* These two leave the accelerator's references alone. A program that failed to compile must be
 * closed too. */
slicerun_error *program_open(slicerun_program *program, slicerun_accelerator *accelerator,
                             const void *code, size_t size);
void program_close(slicerun_program *program);

/* For a handle that goes on using the user's program; slicerun_program_destroy ends that. */
slicerun_program *program_retain(slicerun_program *program);

enum donation {
    KEEP_INPUTS,
    DONATE_INPUTS, /* those that the program aliases to outputs can then only be destroyed */
};

/* The arrays have the lengths of the signature. On failure every output is NULL. */
slicerun_error *program_launch(slicerun_program *program, const slicerun_tensor *const *inputs,
                               slicerun_tensor **outputs, enum donation donation);

/* program_screen.c */

slicerun_error *program_screen(const char *code, size_t size, int ranks);
