/* Plays scripts as the launches that they would make. Each launch has one line of `events`. */
#include "rehearse/steps.h"
#include "support.h"

enum { MIB = 1 << 20, WEIGHTS = 64 * MIB, BATCH = MIB };
enum shape { OF_WEIGHTS = 1, OF_BATCH, OF_LAYER, OF_ADAPTER, OF_SCALAR };
enum kind { INIT = 1, STEP, GRADIENTS, UPDATE, LOG, EVALUATE, DRAW, LAYER };

struct array {
    enum shape shape;
    int64_t bytes;
    size_t made_by; /* 0 for the host */
};

struct script {
    struct steps steps;
    size_t wanted;
    int64_t held;
    bool is_stopped;
};

static void script_free(struct script *script)
{
    arena_free(&script->steps.arena);
}

#define SCOPED_SCRIPT SCOPED(script_free) struct script

/* `result` may be an argument too, or else takes the place of an array of its size. */
static void run(struct script *script, enum kind kind, struct array *result,
                struct array *const *taken)
{
    if (script->is_stopped)
        return;
    size_t now = script->steps.launch_count + 1;
    struct argument arguments[4];
    size_t count = 0;
    for (; taken[count]; count++) {
        const struct array *array = taken[count];
        arguments[count] =
            (struct argument){now - array->made_by, array->made_by > 0, array->shape, array->bytes};
    }
    steps_add(&script->steps, (struct program_launch){kind, now - 1, script->held, result->bytes,
                                                      arguments, count});
    script->is_stopped = steps_suffice(&script->steps, script->wanted);
    result->made_by = now;
}

#define RUN(script, kind, result, ...)                                                             \
    run(script, kind, result, (struct array *[]){__VA_ARGS__, NULL})

static struct array make(struct script *script, enum shape shape, int64_t bytes)
{
    script->held += bytes;
    return (struct array){shape, bytes, 0};
}

static void train(struct script *script, int steps, int log_every, int evaluate_every)
{
    struct array weights = make(script, OF_WEIGHTS, WEIGHTS);
    struct array batch = make(script, OF_BATCH, BATCH);
    struct array loss = make(script, OF_SCALAR, 4);
    for (int step = 1; step <= steps; step++) {
        RUN(script, STEP, &weights, &weights, &batch);
        if (step % log_every == 0)
            RUN(script, LOG, &loss, &loss);
        if (step % evaluate_every == 0)
            RUN(script, EVALUATE, &loss, &weights, &batch);
    }
}

static void assert_step(const struct script *script, enum kind first, size_t launches, size_t count)
{
    struct step step = steps_find(&script->steps, script->steps.launch_count);
    assert_int_equal(script->steps.launches[step.start].kind, first);
    assert_int_equal(step.end - step.start, launches);
    assert_int_equal(step.count, count);
}

TEST(stops_before_the_fifth_step)
{
    SCOPED_SCRIPT script = {0};
    train(&script, 1000, 1000, 1000);
    assert_int_equal(script.steps.launch_count, 5);
    assert_step(&script, STEP, 1, 5);
}

TEST(stops_after_the_wanted_steps)
{
    SCOPED_SCRIPT script = {.wanted = 20};
    train(&script, 1000, 1000, 6);
    assert_int_equal(script.steps.launch_count, 20 + 3 + 1);
    assert_step(&script, STEP, 1, 21);
}

TEST(leaves_out_logs_and_evaluations)
{
    for (int every = 2; every < 6; every++) {
        SCOPED_SCRIPT logging = {0};
        SCOPED_SCRIPT evaluating = {0};
        train(&logging, 1000, every, 1000);
        train(&evaluating, 1000, 1000, every);
        assert_true(logging.is_stopped && evaluating.is_stopped);
        assert_step(&logging, STEP, 1, 5);
        struct step step = steps_find(&evaluating.steps, evaluating.steps.launch_count);
        assert_int_equal(evaluating.steps.launches[step.start].kind, STEP);
        assert_int_equal(step.end - step.start, 1);
    }
}

TEST(goes_past_loops_of_set_up)
{
    SCOPED_SCRIPT script = {.wanted = 3};
    struct array key = make(&script, OF_SCALAR, 8);
    struct array activations = make(&script, OF_BATCH, BATCH);
    for (int i = 0; i < 500; i++)
        RUN(&script, DRAW, &activations, &key);
    struct array layers[80];
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        layers[i] = (struct array){OF_LAYER, MIB, 0};
        RUN(&script, DRAW, &layers[i], &key);
        script.held += MIB;
        RUN(&script, INIT, &layers[i], &layers[i]);
    }
    for (size_t i = 0; i < COUNT_OF(layers); i++)
        RUN(&script, LAYER, &activations, &activations, &layers[i]);
    assert_false(script.is_stopped);
    train(&script, 1000, 1000, 1000);
    assert_step(&script, STEP, 1, 4);
}

static void accumulate(struct script *script, enum shape trained, int64_t bytes, int passes)
{
    struct array frozen = make(script, OF_WEIGHTS, trained == OF_WEIGHTS ? 0 : WEIGHTS);
    struct array weights = make(script, trained, bytes);
    struct array sum = make(script, trained, bytes);
    frozen.shape = trained == OF_WEIGHTS ? OF_BATCH : OF_WEIGHTS;
    for (int step = 0; step < 1000; step++) {
        for (int pass = 0; pass < passes; pass++)
            RUN(script, GRADIENTS, &sum, &frozen, &weights, &sum);
        RUN(script, UPDATE, &weights, &weights, &sum);
    }
}

TEST(takes_accumulated_passes_for_one_step)
{
    for (size_t passes = 2; passes <= 128; passes *= 4) {
        SCOPED_SCRIPT whole = {.wanted = 2};
        SCOPED_SCRIPT adapters = {0};
        accumulate(&whole, OF_WEIGHTS, WEIGHTS, (int)passes);
        accumulate(&adapters, OF_ADAPTER, MIB, (int)passes);
        assert_step(&whole, GRADIENTS, passes + 1, 2);
        assert_step(&adapters, GRADIENTS, passes + 1, 4);
    }
}

TEST(stops_a_loop_that_trains_nothing)
{
    SCOPED_SCRIPT script = {0};
    struct array weights = make(&script, OF_WEIGHTS, WEIGHTS);
    struct array loss = make(&script, OF_SCALAR, 4);
    for (int i = 0; i < 1000; i++)
        RUN(&script, EVALUATE, &loss, &weights);
    assert_step(&script, EVALUATE, 1, 513);
    assert_false(steps_find(&script.steps, 513).updates);
}

TEST(goes_past_an_evaluation_before_the_first_step)
{
    SCOPED_SCRIPT script = {0};
    struct array weights = make(&script, OF_WEIGHTS, WEIGHTS);
    struct array loss = make(&script, OF_SCALAR, 4);
    struct array batch = make(&script, OF_WEIGHTS, BATCH); /* of the same shape, by chance */
    for (int i = 0; i < 400; i++)
        RUN(&script, EVALUATE, &loss, &weights, &batch);
    for (int i = 0; i < 1000; i++)
        RUN(&script, STEP, &weights, &weights, &batch);
    assert_step(&script, STEP, 1, 5);
}

TEST(finds_no_step_in_a_script_of_one)
{
    SCOPED_SCRIPT script = {0};
    struct array key = make(&script, OF_SCALAR, 8);
    for (int i = 0; i < 8; i++) {
        struct array layer = make(&script, OF_LAYER, MIB);
        RUN(&script, DRAW, &layer, &key);
    }
    train(&script, 1, 1, 1000);
    assert_int_equal(steps_find(&script.steps, script.steps.launch_count).count, 0);
}

TEST(parts_steps_that_differ_in_their_small_programs)
{
    SCOPED_SCRIPT script = {0};
    struct array weights = make(&script, OF_WEIGHTS, WEIGHTS);
    struct array batch = make(&script, OF_BATCH, BATCH);
    const enum kind variants[] = {DRAW, LAYER, LOG};
    for (size_t step = 0; step < 1000; step++) {
        RUN(&script, STEP, &weights, &weights, &batch);
        RUN(&script, variants[step % COUNT_OF(variants)], &batch, &batch);
    }
    assert_step(&script, STEP, 2, 13);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stops_before_the_fifth_step),
        cmocka_unit_test(stops_after_the_wanted_steps),
        cmocka_unit_test(leaves_out_logs_and_evaluations),
        cmocka_unit_test(goes_past_loops_of_set_up),
        cmocka_unit_test(takes_accumulated_passes_for_one_step),
        cmocka_unit_test(parts_steps_that_differ_in_their_small_programs),
        cmocka_unit_test(stops_a_loop_that_trains_nothing),
        cmocka_unit_test(goes_past_an_evaluation_before_the_first_step),
        cmocka_unit_test(finds_no_step_in_a_script_of_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
