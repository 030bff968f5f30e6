/* Prints the microseconds that a training step takes on the host: of this thread, and in all. */
#include <slicerun/slicerun.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LAYERS = 4, WIDTH = 64, BURSTS = 41, STEPS = 8 };

static void check(slicerun_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", slicerun_error_message(error));
        exit(1);
    }
}

static double microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

int main(void)
{
    static float values[WIDTH * WIDTH];
    static const char *const NAMES[LAYERS] = {"a", "b", "c", "d"};
    slicerun_parameter parameters[LAYERS];
    for (int i = 0; i < WIDTH; i++)
        values[i * WIDTH + i] = 1;
    for (int i = 0; i < LAYERS; i++)
        parameters[i] = (slicerun_parameter){NAMES[i], values, sizeof values, false};

    slicerun_accelerator *accelerator;
    slicerun_program *program;
    slicerun_trainer *trainer;
    slicerun_tensor *batch;
    slicerun_trainer_options options = SLICERUN_TRAINER_DEFAULTS;
    options.weight_decay = 1e-4;
    check(slicerun_accelerator_create(NULL, &accelerator));
    check(slicerun_program_load(accelerator, "gradients.mlir", &program));
    check(slicerun_prepare(program, parameters, LAYERS, &options, &trainer));
    check(slicerun_tensor_create(accelerator, slicerun_program_input(program, LAYERS), values,
                                 sizeof values, &batch));
    for (int burst = 0; burst < BURSTS; burst++) {
        double thread = microseconds(CLOCK_THREAD_CPUTIME_ID);
        double process = microseconds(CLOCK_PROCESS_CPUTIME_ID);
        for (int step = 0; step < STEPS; step++)
            check(slicerun_trainer_step(trainer, (const slicerun_tensor *[]){batch}, 1));
        thread = microseconds(CLOCK_THREAD_CPUTIME_ID) - thread;
        float loss;
        check(slicerun_trainer_loss(trainer, &loss));
        process = microseconds(CLOCK_PROCESS_CPUTIME_ID) - process;
        printf("slicerun %f %f %f\n", thread / STEPS, process / STEPS, loss);
    }
    return 0;
}
