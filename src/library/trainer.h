/* A step runs the user's program, and then one of two that the library writes. */
#pragma once

#include "library/program.h"

#define OPTIMIZER_PREFIX "optimizer/"

enum { MAX_MOMENTS = 2 };

/* The elements of the vector that each update leaves. */
enum { REPORT_LOSS, REPORT_NORM, REPORT_UPDATES, REPORT_LENGTH };

/* A parameter's weights or one of its moments, in float32: what a checkpoint holds. */
struct variable {
    struct buf name;
    slicerun_shape shape; /* of the whole */
    size_t parameter;
    size_t slot; /* the parameter's own, if the program takes these very numbers */
    bool is_sharded;
};

struct slicerun_trainer {
    slicerun_accelerator *accelerator;
    slicerun_program *program;
    slicerun_program accumulate;
    slicerun_program update;
    slicerun_trainer_options options;

    size_t parameter_count;
    bool *decays;
    size_t variable_count;
    struct variable *variables; /* the weights of all parameters, then each moment of all */

    /* The update's inputs. It returns those before `results`, which are the state. */
    slicerun_tensor **slots; /* first the parameters, then the other variables, and then: */
    size_t report;
    size_t sums;    /* of the results so far; there are none without accumulation */
    size_t results; /* of the user's program, during a step */
    size_t rate;    /* the last slot */

    const slicerun_tensor **inputs; /* room for those of the user's program */
    slicerun_tensor **outputs;      /* room for a new state */

    uint64_t updates;
    int batches; /* in the sums */
    bool has_loss;
    bool is_half_loaded;
};

/* Fails if the state cannot be trained or saved. */
slicerun_error *trainer_check_whole(const slicerun_trainer *trainer);

/* Of what the program and the user ask for. */
slicerun_error *trainer_check_request(const slicerun_program *program,
                                      const slicerun_parameter *parameters, size_t count,
                                      const slicerun_trainer_options *options);
