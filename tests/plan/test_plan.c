#include "support.h"

#include "base/text.h"
#include "plan/surprise.h"

static struct slice slice_of(const char *type)
{
    struct error err;
    struct slice slice = {.worker_id = NO_WORKER};
    assert_succeeds(shape_parse(type, &slice.shape, &err), &err);
    for (int i = 0; i < shape_hosts(&slice.shape); i++)
        strings_push(test_arena, &slice.hosts, arena_printf(test_arena, "10.0.0.%d", i));
    return slice;
}

static struct request request_for(const struct framework *framework)
{
    struct job_spec *spec = arena_array(test_arena, 1, sizeof *spec);
    spec->main_training_function = "main";
    struct request request = {.spec = spec,
                              .device = DEVICE_TPU,
                              .traits.frameworks = framework ? framework_bit(framework) : 0,
                              .python = "python",
                              .boot = "boot.py",
                              .is_checked = true,
                              .master_port = 1234,
                              .coordinator_port = 5678};
    strings_push(test_arena, &request.command, "train.py");
    return request;
}

static struct plan plan_of(const char *type, const struct request *request)
{
    struct error err;
    struct slice slice = slice_of(type);
    struct plan plan;
    assert_succeeds(plan_job(test_arena, &slice, 1, request, &plan, &err), &err);
    assert_true(plan_is_sound(&plan));
    return plan;
}

static const char *variable(const struct plan *plan, size_t task, const char *name)
{
    const char *value = env_get(plan->processes[task].edits, name);
    return value ? value : "(unset)";
}

TEST(every_framework_expects_each_device_once)
{
    struct strings types =
        STRINGS("v2-8", "v3-32", "v4-16", "v5e-1", "v5e-16", "v6e-8", "tpu7x-16");
    for (const struct framework *const *row = FRAMEWORKS; *row; row++) {
        for (size_t i = 0; i < types.count; i++) {
            struct request request = request_for(*row);
            struct plan plan = plan_of(types.items[i], &request);
            struct slice slice = slice_of(types.items[i]);
            assert_int_equal((int)plan.count * plan.devices_per_process,
                             shape_devices(&slice.shape));
            if ((*row)->model == MODEL_HOST)
                assert_int_equal(plan.count, slice.hosts.count);
            assert_true(strings_contain(plan.processes[0].argv, (*row)->name));
        }
    }
}

TEST(ranks_count_through_the_hosts)
{
    struct request request = request_for(&TORCH_XLA);
    struct plan plan = plan_of("v4-16", &request);
    assert_string_equal(plan.summary, "8 processes, one per chip");
    assert_string_equal(variable(&plan, 6, "RANK"), "6");
    assert_string_equal(variable(&plan, 6, "LOCAL_RANK"), "2");
    assert_string_equal(variable(&plan, 6, "TPU_WORKER_ID"), "1");
    assert_string_equal(variable(&plan, 6, "TPU_VISIBLE_CHIPS"), "2");
    assert_string_equal(variable(&plan, 6, "JAX_PLATFORMS"), "(unset)");
}

TEST(a_script_that_names_no_framework_is_ready_for_any)
{
    struct request request = request_for(NULL);
    struct plan plan = plan_of("v5e-4", &request);
    assert_string_equal(variable(&plan, 0, "JAX_PLATFORMS"), "tpu,cpu");
    assert_string_equal(variable(&plan, 0, "TORCH_TPU_DEVICES_PER_HOST"), "4");
    assert_string_equal(variable(&plan, 0, SURPRISES_VARIABLE), "spawn,spmd,jax");
}

TEST(a_surprise_changes_the_model_and_is_not_watched_for_again)
{
    struct request request = request_for(&TORCH_XLA);
    request.traits = surprise_traits(surprise_find("spawn"), "train.py:3");
    request.revisions = 1;
    struct plan plan = plan_of("v4-16", &request);
    assert_int_equal(plan.count, 2);
    assert_contains(plan.summary, "starts its own (train.py:3)");
    assert_string_equal(variable(&plan, 0, SURPRISES_VARIABLE), "(unset)");
}

TEST(variables_have_an_order_of_precedence)
{
    struct job_spec spec = {.main_training_function = "main", .variables = ENV("MASTER_PORT=1")};
    struct request request = request_for(&TORCH_XLA);
    request.spec = &spec;
    request.inherited = ENV("KEPT=host", "TPU_PROCESS_BOUNDS=9,9,9");
    request.defaults = ENV("KEPT=default", "FILLED=default");
    request.settings = ENV("WORLD_SIZE=99", "SET=setting");
    struct plan plan = plan_of("v4-16", &request);
    plan_add_host_variables(test_arena, &plan, 1, ENV("SET=survey", "FOUND=survey"));
    assert_string_equal(variable(&plan, 4, "MASTER_PORT"), "1");
    assert_string_equal(variable(&plan, 4, "WORLD_SIZE"), "8");
    assert_string_equal(variable(&plan, 4, "KEPT"), "(unset)");
    assert_string_equal(variable(&plan, 4, "FILLED"), "default");
    assert_string_equal(variable(&plan, 4, "SET"), "setting");
    assert_string_equal(variable(&plan, 4, "FOUND"), "survey");
    assert_string_equal(variable(&plan, 3, "FOUND"), "(unset)");
    assert_contains(plan.notes.items[0], "overriding TPU_PROCESS_BOUNDS");
}

TEST(what_cannot_be_laid_out_is_refused)
{
    struct error err;
    struct plan plan;
    struct slice slices[] = {slice_of("v4-16"), slice_of("v4-32")};
    struct request request = request_for(&JAX);
    assert_int_equal(plan_job(test_arena, slices, 2, &request, &plan, &err), -1);
    assert_contains(err.message, "must be alike");
    request.device = DEVICE_CPU;
    request.num_processes = 3;
    assert_int_equal(plan_job(test_arena, slices, 1, &request, &plan, &err), -1);
    assert_int_equal(err.kind, ERROR_USAGE);
    assert_contains(err.message, "3 processes cannot be shared evenly among 2 hosts");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_framework_expects_each_device_once),
        cmocka_unit_test(ranks_count_through_the_hosts),
        cmocka_unit_test(a_script_that_names_no_framework_is_ready_for_any),
        cmocka_unit_test(a_surprise_changes_the_model_and_is_not_watched_for_again),
        cmocka_unit_test(variables_have_an_order_of_precedence),
        cmocka_unit_test(what_cannot_be_laid_out_is_refused),
    };
    return cmocka_run_group_tests_name("plan", tests, NULL, NULL);
}
