/* `resumes save FILE` trains and saves; `resumes load FILE` loads. Both then train on, and print
 * what they have come to. */
#include "../../library/native/expect.h"

/* The gradient is the weights less the batch. */
static const char CODE[] =
    "func.func @main(%w: tensor<2xf32>, %x: tensor<2xf32>) -> (tensor<f32>, tensor<2xf32>) {\n"
    "  %loss = stablehlo.constant dense<1.0> : tensor<f32>\n"
    "  %g = stablehlo.subtract %w, %x : tensor<2xf32>\n"
    "  return %loss, %g : tensor<f32>, tensor<2xf32>\n"
    "}";

enum { SAMPLES = 64 };

static void train(slicerun_trainer *trainer, slicerun_loader *loader)
{
    for (int step = 0; step < 3; step++) {
        const slicerun_tensor *const *batch;
        SUCCEEDS(slicerun_loader_next(loader, &batch));
        SUCCEEDS(slicerun_trainer_step(trainer, batch, 1));
    }
}

int main(int argc, char **argv)
{
    EXPECT(argc == 3);
    slicerun_accelerator *accelerator;
    SUCCEEDS(slicerun_accelerator_create(NULL, &accelerator));
    slicerun_program *program;
    SUCCEEDS(slicerun_program_compile(accelerator, CODE, strlen(CODE), &program));

    float weights[2] = {1, -2};
    slicerun_parameter parameter = {.name = "w", .data = weights, .size = sizeof weights};
    slicerun_trainer_options options = SLICERUN_TRAINER_DEFAULTS;
    options.learning_rate = 0.5;
    slicerun_trainer *trainer;
    SUCCEEDS(slicerun_prepare(program, &parameter, 1, &options, &trainer));

    float samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = (float)i;
    slicerun_column column = {.shape = {.dtype = SLICERUN_F32}, .samples = samples};
    slicerun_sampler_options sampling = SLICERUN_SAMPLER_DEFAULTS;
    sampling.sample_count = SAMPLES;
    sampling.batch_size = 2;
    sampling.shuffle = true;
    slicerun_loader *loader;
    SUCCEEDS(slicerun_loader_create(accelerator, &sampling, &column, 1, &loader));

    if (strcmp(argv[1], "save") == 0) {
        train(trainer, loader);
        SUCCEEDS(slicerun_save_state(trainer, loader, argv[2]));
    } else {
        SUCCEEDS(slicerun_load_state(trainer, loader, argv[2]));
    }
    train(trainer, loader);
    const slicerun_tensor *trained = slicerun_trainer_weights(trainer)[0];
    SUCCEEDS(slicerun_tensor_read(trained, 0, weights, sizeof weights));
    printf("RESULT [%d, %d, %f, %f]\n", (int)slicerun_trainer_update_count(trainer),
           (int)slicerun_loader_position(loader).samples, weights[0], weights[1]);

    slicerun_loader_destroy(loader);
    slicerun_trainer_destroy(trainer);
    slicerun_program_destroy(program);
    slicerun_accelerator_destroy(accelerator);
    return 0;
}
