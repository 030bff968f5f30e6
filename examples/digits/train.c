/* Trains a two-layer network on handwritten digits, on every device of a slice. Usage: train
 * [EPOCHS], in the folder where export.py ran. It goes on from its checkpoint if there is one. */
#include <slicerun/slicerun.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

enum { SAMPLES = 1797, HELD_OUT = 360, PIXELS = 64, BATCH = 16 };
static const char CHECKPOINT[] = "checkpoint.safetensors";

static float images[SAMPLES][PIXELS];
static int32_t labels[SAMPLES];

static void check(slicerun_error *error)
{
    if (error)
        errx(1, "%s", slicerun_error_message(error));
}

static void read_file(const char *path, void *data, size_t size)
{
    FILE *file = fopen(path, "rb");
    if (!file || fread(data, size, 1, file) != 1)
        errx(1, "cannot read %zu bytes from %s; run export.py in this folder", size, path);
    fclose(file);
}

static slicerun_loader *load(slicerun_accelerator *accelerator, size_t first, size_t count)
{
    slicerun_sampler_options options = SLICERUN_SAMPLER_DEFAULTS;
    options.sample_count = count;
    options.batch_size = BATCH;
    options.shuffle = true;
    slicerun_column columns[] = {{.shape = {SLICERUN_F32, 1, {PIXELS}}, .samples = images + first},
                                 {.shape = {.dtype = SLICERUN_I32}, .samples = labels + first}};
    slicerun_loader *loader;
    check(slicerun_loader_create(accelerator, &options, columns, 2, &loader));
    return loader;
}

/* NULL at the end of each epoch. */
static const slicerun_tensor *const *next(slicerun_loader *loader)
{
    const slicerun_tensor *const *batch;
    check(slicerun_loader_next(loader, &batch));
    return batch;
}

static void evaluate(slicerun_accelerator *accelerator, const slicerun_tensor *const *w)
{
    slicerun_program *is_right;
    check(slicerun_program_load(accelerator, "is_right.mlir", &is_right));
    slicerun_loader *loader = load(accelerator, SAMPLES - HELD_OUT, HELD_OUT);
    int right = 0;
    int seen = 0;
    for (const slicerun_tensor *const *batch; (batch = next(loader));) {
        const slicerun_tensor *inputs[] = {w[0], w[1], w[2], w[3], batch[0], batch[1]};
        slicerun_tensor *own;
        slicerun_tensor *all;
        check(slicerun_program_run(is_right, inputs, 6, &own, 1));
        check(slicerun_gather_for_metrics(loader, own, &all));
        int32_t marks[HELD_OUT];
        const slicerun_shape *shape = slicerun_tensor_shape(all);
        check(slicerun_tensor_read(all, 0, marks, slicerun_shape_bytes(shape)));
        for (int i = 0; i < shape->sizes[0]; i++, seen++)
            right += marks[i];
        slicerun_tensor_destroy(own);
        slicerun_tensor_destroy(all);
    }
    if (slicerun_is_main_process(accelerator))
        printf("held out: %d of %d right (%.1f%%)\n", right, seen, 100.0 * right / seen);
    slicerun_loader_destroy(loader);
    slicerun_program_destroy(is_right);
}

int main(int argc, char **argv)
{
    char *rest = "";
    long epochs = argc > 1 ? strtol(argv[1], &rest, 10) : 10;
    if (argc > 2 || epochs < 1 || *rest)
        errx(2, "usage: train [EPOCHS]");
    read_file("images.f32", images, sizeof images);
    read_file("labels.i32", labels, sizeof labels);

    slicerun_accelerator *accelerator;
    slicerun_program *gradients;
    slicerun_trainer *trainer;
    slicerun_parameter parameters[] = {
        {.name = "w1"}, {.name = "b1"}, {.name = "w2"}, {.name = "b2"}};
    slicerun_trainer_options options = SLICERUN_TRAINER_DEFAULTS;
    options.learning_rate = 0.01;
    options.weights_file = "initial.safetensors";
    check(slicerun_accelerator_create(NULL, &accelerator));
    check(slicerun_program_load(accelerator, "gradients.mlir", &gradients));
    check(slicerun_prepare(gradients, parameters, 4, &options, &trainer));
    slicerun_loader *loader = load(accelerator, 0, SAMPLES - HELD_OUT);

    slicerun_error *error = slicerun_load_state(trainer, loader, CHECKPOINT);
    if (slicerun_error_code(error) != SLICERUN_NOT_FOUND)
        check(error);
    slicerun_error_destroy(error);

    for (long epoch = (long)slicerun_loader_position(loader).epoch; epoch < epochs; epoch++) {
        for (const slicerun_tensor *const *batch; (batch = next(loader));)
            check(slicerun_trainer_step(trainer, batch, 2));
        float loss;
        check(slicerun_trainer_loss(trainer, &loss));
        check(slicerun_save_state(trainer, loader, CHECKPOINT));
        if (slicerun_is_main_process(accelerator))
            printf("epoch %2ld/%ld  loss %.4f\n", epoch + 1, epochs, loss);
    }
    evaluate(accelerator, slicerun_trainer_weights(trainer));

    slicerun_loader_destroy(loader);
    slicerun_trainer_destroy(trainer);
    slicerun_program_destroy(gradients);
    slicerun_accelerator_destroy(accelerator);
}
