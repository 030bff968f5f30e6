/* libslicerun: train on a TPU slice from C, through any PJRT plugin.
 *
 * Errors. A function that can fail returns NULL on success, or else an error that the caller
 * destroys. It then sets the handle that it would have made to NULL. Nothing aborts or exits.
 *
 * Ownership. Each handle is destroyed once, by its _destroy function, in any order; NULL is
 * allowed. Pointers that are passed in are not kept beyond the call, unless a function says so.
 *
 * Threads. One thread at a time may use an accelerator and the handles that were made from it.
 *
 * Ranks. A process drives one or more devices. Each device of the job has a rank, and those of a
 * process are consecutive. Every process must make the calls marked "collective", in one order.
 *
 * Options. Start from the struct's _DEFAULTS. Its size tells a later library which fields it has.
 */
#ifndef SLICERUN_SLICERUN_H
#define SLICERUN_SLICERUN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define SLICERUN_CHECKED __attribute__((warn_unused_result))

/* Such as "0.1.0". */
const char *slicerun_version(void);

/* ---- Errors ---- */

typedef struct slicerun_error slicerun_error;

typedef enum {
    SLICERUN_INVALID_ARGUMENT = 1, /* a wrong shape, a bad program, a damaged file */
    SLICERUN_NOT_FOUND,            /* no plugin, no TPU, no such file */
    SLICERUN_UNSUPPORTED,          /* the plugin is too old, or cannot do this */
    SLICERUN_OUT_OF_MEMORY,        /* on a device or on the host */
    SLICERUN_PEER_LOST,            /* another process ended, or never came */
    SLICERUN_FAILED,               /* anything else */
} slicerun_code;

slicerun_code slicerun_error_code(const slicerun_error *error);
/* It lasts as long as the error. */
const char *slicerun_error_message(const slicerun_error *error);
void slicerun_error_destroy(slicerun_error *error);

/* ---- Topology ---- */

typedef struct {
    size_t struct_size;
    char accelerator_type[32]; /* "v4-16" */
    int host_count;
    int host_index;
    int chip_count;
    int device_count;
    int chip_grid[3];
    int64_t hbm_bytes; /* usable, on each device */
} slicerun_topology;

#define SLICERUN_TOPOLOGY_DEFAULTS {sizeof(slicerun_topology), "", 0, 0, 0, 0, {0, 0, 0}, 0}

/* The job's slice under `slicerun launch`, and otherwise this host's chips. It opens no device and
 * asks no server. */
SLICERUN_CHECKED slicerun_error *slicerun_topology_get(slicerun_topology *topology);

/* ---- The accelerator ---- */

typedef struct slicerun_accelerator slicerun_accelerator;

/* Collective. Opens this process's devices, and waits for the job's other processes.
 * `plugin` is the path of a PJRT plugin. If it is NULL, that is $PJRT_LIBRARY_PATH, else
 * $TPU_LIBRARY_PATH, else the libtpu.so that the dynamic loader finds. */
SLICERUN_CHECKED slicerun_error *slicerun_accelerator_create(const char *plugin,
                                                             slicerun_accelerator **accelerator);
/* The devices are closed once the accelerator's other handles are destroyed too. */
void slicerun_accelerator_destroy(slicerun_accelerator *accelerator);

int slicerun_process_index(const slicerun_accelerator *accelerator);
int slicerun_process_count(const slicerun_accelerator *accelerator);
int slicerun_device_count(const slicerun_accelerator *accelerator);
int slicerun_local_device_count(const slicerun_accelerator *accelerator);

/* Process 0, which has rank 0. It need not be on the slice's first host. */
bool slicerun_is_main_process(const slicerun_accelerator *accelerator);
/* True for one process on each host. */
bool slicerun_is_local_main_process(const slicerun_accelerator *accelerator);

typedef struct {
    int rank;
    int id;               /* the plugin's own number for it */
    const char *kind;     /* "TPU v4"; it lasts as long as the accelerator */
    bool has_coordinates; /* of its chip in the slice */
    int coordinates[3];
} slicerun_device;

/* One of this process's devices, or NULL if it has no such. It lasts as long as the accelerator. */
const slicerun_device *slicerun_local_device(const slicerun_accelerator *accelerator, int index);

/* Collective. Returns once every process has called it, and all earlier work is done. */
SLICERUN_CHECKED slicerun_error *slicerun_wait_for_everyone(slicerun_accelerator *accelerator);

typedef struct {
    size_t begin;
    size_t end; /* one past the last */
} slicerun_range;

/* This process's share of `count` items. The first processes get one more if it does not divide. */
slicerun_range slicerun_split_between_processes(const slicerun_accelerator *accelerator,
                                                size_t count);

/* ---- Tensors ---- */

/* One array on each of this process's devices, all of one shape. It never changes. */
typedef struct slicerun_tensor slicerun_tensor;

typedef enum {
    SLICERUN_F32 = 1,
    SLICERUN_BF16,
    SLICERUN_F16,
    SLICERUN_F64,
    SLICERUN_I8,
    SLICERUN_I16,
    SLICERUN_I32,
    SLICERUN_I64,
    SLICERUN_U8,
    SLICERUN_U16,
    SLICERUN_U32,
    SLICERUN_U64,
    SLICERUN_BOOL,
} slicerun_dtype;

enum { SLICERUN_MAX_AXES = 8 };

/* Of one device's array, which is row-major on the host. A scalar has no axes. */
typedef struct {
    slicerun_dtype dtype;
    int axes;
    int64_t sizes[SLICERUN_MAX_AXES];
} slicerun_shape;

/* 0 for a shape that is empty or not valid. */
size_t slicerun_shape_bytes(const slicerun_shape *shape);

/* `data` holds either one array, which every local device gets, or one for each in turn. Its `size`
 * in bytes says which. */
SLICERUN_CHECKED slicerun_error *slicerun_tensor_create(slicerun_accelerator *accelerator,
                                                        const slicerun_shape *shape,
                                                        const void *data, size_t size,
                                                        slicerun_tensor **tensor);
void slicerun_tensor_destroy(slicerun_tensor *tensor);

const slicerun_shape *slicerun_tensor_shape(const slicerun_tensor *tensor);

/* Waits for one local device's array, and copies it. `size` must be that of the array. Work on the
 * devices is asynchronous, so this is also where its errors appear. */
SLICERUN_CHECKED slicerun_error *slicerun_tensor_read(const slicerun_tensor *tensor,
                                                      int local_device, void *data, size_t size);
/* Waits for every local device's array, and copies nothing. */
SLICERUN_CHECKED slicerun_error *slicerun_tensor_wait(const slicerun_tensor *tensor);

/* ---- Collectives ---- */

/* Each of these is collective, works across all ranks, makes a new tensor, and does not wait. */

typedef enum { SLICERUN_SUM = 1, SLICERUN_MEAN, SLICERUN_MAX, SLICERUN_MIN } slicerun_reduction;

/* Only floats have a mean, and booleans have no sum. */
SLICERUN_CHECKED slicerun_error *slicerun_reduce(const slicerun_tensor *tensor,
                                                 slicerun_reduction how, slicerun_tensor **result);
/* Joins the arrays along their first axis, in rank order. Scalars become a vector. */
SLICERUN_CHECKED slicerun_error *slicerun_gather(const slicerun_tensor *tensor,
                                                 slicerun_tensor **result);
/* Every rank gets the array of `from_rank`, bit for bit. */
SLICERUN_CHECKED slicerun_error *slicerun_broadcast(const slicerun_tensor *tensor, int from_rank,
                                                    slicerun_tensor **result);
/* Reduces, and leaves each rank its part of the first axis, which the ranks must divide. */
SLICERUN_CHECKED slicerun_error *slicerun_reduce_scatter(const slicerun_tensor *tensor,
                                                         slicerun_reduction how,
                                                         slicerun_tensor **result);

/* ---- Programs ---- */

/* A StableHLO module for one device, of which each device runs a copy. */
typedef struct slicerun_program slicerun_program;

/* `code` is MLIR text or bytecode, whose `main` takes and returns arrays of fixed shapes. */
SLICERUN_CHECKED slicerun_error *slicerun_program_compile(slicerun_accelerator *accelerator,
                                                          const void *code, size_t size,
                                                          slicerun_program **program);
SLICERUN_CHECKED slicerun_error *slicerun_program_load(slicerun_accelerator *accelerator,
                                                       const char *path,
                                                       slicerun_program **program);
void slicerun_program_destroy(slicerun_program *program);

size_t slicerun_program_input_count(const slicerun_program *program);
size_t slicerun_program_output_count(const slicerun_program *program);
/* NULL if it has no such. */
const slicerun_shape *slicerun_program_input(const slicerun_program *program, size_t index);
const slicerun_shape *slicerun_program_output(const slicerun_program *program, size_t index);

/* Starts it, and does not wait. It makes a new tensor for each output. */
SLICERUN_CHECKED slicerun_error *slicerun_program_run(slicerun_program *program,
                                                      const slicerun_tensor *const *inputs,
                                                      size_t input_count, slicerun_tensor **outputs,
                                                      size_t output_count);

/* ---- Sampling ---- */

/* Which samples each rank gets, as in Accelerate's BatchSamplerShard. It needs no device. */
typedef struct slicerun_sampler slicerun_sampler;

typedef struct {
    size_t struct_size;
    size_t sample_count;
    size_t batch_size;  /* of one rank; of all together with `split_batches` */
    bool shuffle;       /* as SeedableRandomSampler does */
    uint64_t seed;      /* each epoch adds its number */
    bool even_batches;  /* fill the last step with samples from the start of the epoch */
    bool split_batches; /* cut each batch among the ranks */
    bool drop_last;     /* leave out a last step that is not full */
} slicerun_sampler_options;

#define SLICERUN_SAMPLER_DEFAULTS                                                                  \
    {sizeof(slicerun_sampler_options), 0, 1, false, 0, true, false, false}

SLICERUN_CHECKED slicerun_error *slicerun_sampler_create(const slicerun_sampler_options *options,
                                                         int rank_count,
                                                         slicerun_sampler **sampler);
void slicerun_sampler_destroy(slicerun_sampler *sampler);

/* In one epoch. Ranks differ only without `even_batches`. */
size_t slicerun_sampler_batch_count(const slicerun_sampler *sampler, int rank);

/* Writes the indices of one batch, `batch_size` at most, and returns how many: 0 past the last. */
size_t slicerun_sampler_batch(slicerun_sampler *sampler, uint64_t epoch, size_t step, int rank,
                              size_t *indices);

/* ---- Loading ---- */

/* Sends each device its batches, one step ahead. A batch is one tensor for each column. */
typedef struct slicerun_loader slicerun_loader;

typedef struct {
    slicerun_shape shape; /* of one sample; the batch axis goes in front of it */
    const void *samples;  /* all of them in turn, or NULL to use `read` */
    bool (*read)(void *context, size_t index, void *sample); /* false if it failed */
    void *context;
} slicerun_column;

/* The columns' `samples` and `context` must outlive the loader. A program has fixed shapes, so the
 * options need `even_batches` or `drop_last`. */
SLICERUN_CHECKED slicerun_error *slicerun_loader_create(slicerun_accelerator *accelerator,
                                                        const slicerun_sampler_options *options,
                                                        const slicerun_column *columns,
                                                        size_t column_count,
                                                        slicerun_loader **loader);
void slicerun_loader_destroy(slicerun_loader *loader);

/* Sets `*batch` to the columns' tensors, which last until the next call. After an epoch's last
 * batch it sets NULL once, and the next epoch begins. */
SLICERUN_CHECKED slicerun_error *slicerun_loader_next(slicerun_loader *loader,
                                                      const slicerun_tensor *const **batch);

/* It counts samples and not steps, so that it holds on a slice of another size. */
typedef struct {
    uint64_t epoch;
    uint64_t samples; /* of this epoch, that all ranks together have been given */
    uint64_t seed;
} slicerun_position;

slicerun_position slicerun_loader_position(const slicerun_loader *loader);
SLICERUN_CHECKED slicerun_error *slicerun_loader_seek(slicerun_loader *loader,
                                                      slicerun_position position);

/* Collective. Gathers a tensor that has a row for each sample of the loader's current batch, and
 * drops the rows of samples that only filled the last step. */
SLICERUN_CHECKED slicerun_error *slicerun_gather_for_metrics(const slicerun_loader *loader,
                                                             const slicerun_tensor *tensor,
                                                             slicerun_tensor **result);

/* ---- Training ---- */

/* Trains with a program `(parameters..., batch...) -> (loss, gradients...)`. Each rank runs it on
 * its own batch, and the optimizer gets the mean of their gradients. Weights and optimizer state
 * are float32, also for parameters that the program takes in 16 bits. */
typedef struct slicerun_trainer slicerun_trainer;

typedef struct {
    const char *name;     /* in checkpoints and in `weights_file` */
    const void *data;     /* its first value, or NULL to take that from `weights_file` */
    size_t size;          /* in bytes, which says whether `data` is float32 or the program's type */
    bool no_weight_decay; /* as is usual for biases and norms */
} slicerun_parameter;

typedef enum { SLICERUN_SGD = 1, SLICERUN_ADAMW } slicerun_optimizer;

/* The optimizers compute what Optax's do. */
typedef struct {
    size_t struct_size;
    slicerun_optimizer optimizer;
    double learning_rate;
    double momentum; /* of SGD */
    double beta1;    /* this and the next two are AdamW's */
    double beta2;
    double epsilon;
    double weight_decay;      /* SGD adds it to the gradient, after clipping */
    double max_grad_norm;     /* of all gradients together; 0 for no clipping */
    int accumulation_steps;   /* batches for each update */
    bool shard_optimizer;     /* each rank keeps only its part of the optimizer's state */
    const char *weights_file; /* a safetensors file, or NULL */
} slicerun_trainer_options;

#define SLICERUN_TRAINER_DEFAULTS                                                                  \
    {sizeof(slicerun_trainer_options),                                                             \
     SLICERUN_ADAMW,                                                                               \
     1e-3,                                                                                         \
     0,                                                                                            \
     0.9,                                                                                          \
     0.999,                                                                                        \
     1e-8,                                                                                         \
     0,                                                                                            \
     0,                                                                                            \
     1,                                                                                            \
     false,                                                                                        \
     NULL}

/* Collective. `parameters` are the program's first inputs, in order. Every rank starts from the
 * main process's values, and only that process reads `data` and `weights_file`. */
SLICERUN_CHECKED slicerun_error *slicerun_prepare(slicerun_program *program,
                                                  const slicerun_parameter *parameters,
                                                  size_t parameter_count,
                                                  const slicerun_trainer_options *options,
                                                  slicerun_trainer **trainer);
void slicerun_trainer_destroy(slicerun_trainer *trainer);

/* Collective. Takes the gradients of one batch, which is the rest of the program's inputs, and
 * updates the weights after each `accumulation_steps` batches. It does not wait. */
SLICERUN_CHECKED slicerun_error *slicerun_trainer_step(slicerun_trainer *trainer,
                                                       const slicerun_tensor *const *batch,
                                                       size_t batch_count);

/* For the updates that follow. Nothing is compiled. Every process must set the same. */
SLICERUN_CHECKED slicerun_error *slicerun_trainer_set_learning_rate(slicerun_trainer *trainer,
                                                                    double learning_rate);

/* How many updates the weights have had, with those before a checkpoint that was loaded. */
uint64_t slicerun_trainer_update_count(const slicerun_trainer *trainer);
/* True while it holds the gradients of some of an update's batches. */
bool slicerun_trainer_is_accumulating(const slicerun_trainer *trainer);

/* These wait for the last update, and are not collective. The loss is the mean over its ranks and
 * batches, and the norm is that of its gradients before clipping. */
SLICERUN_CHECKED slicerun_error *slicerun_trainer_loss(const slicerun_trainer *trainer,
                                                       float *loss);
SLICERUN_CHECKED slicerun_error *slicerun_trainer_grad_norm(const slicerun_trainer *trainer,
                                                            float *norm);

/* The parameters as the program takes them, to read or to pass to another program. They are the
 * trainer's, and last until its next step or load. */
const slicerun_tensor *const *slicerun_trainer_weights(const slicerun_trainer *trainer);

/* ---- Checkpoints ---- */

/* Both are collective, and a failure on one host is an error on all. `loader` may be NULL. */

/* Writes the weights, the optimizer's state and the loader's position to a safetensors file on
 * every host. The file is replaced whole or not at all. It refuses while accumulating. */
SLICERUN_CHECKED slicerun_error *slicerun_save_state(const slicerun_trainer *trainer,
                                                     const slicerun_loader *loader,
                                                     const char *path);

/* Continues from the copy with the most updates that any host has, which may be from a slice of
 * another size. If no host has one, the code is SLICERUN_NOT_FOUND. A file that is damaged or does
 * not fit the trainer changes nothing. */
SLICERUN_CHECKED slicerun_error *slicerun_load_state(slicerun_trainer *trainer,
                                                     slicerun_loader *loader, const char *path);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
