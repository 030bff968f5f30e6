/* The tracer's library, in front of the toy plugin. Each test loads a new copy of both. */
#include "support.h"

#include "base/file.h"
#include "explain/trace_advice.h"
#include "pjrt/library.h"
#include "toy_plugin.h"
#include "wire/trace_memory.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CALL(name, args) assert_succeeds(LIBRARY_CALL(api, name, args, &err), &err)
#define SLOTS_FROM(name) ((long)((sizeof *api - offsetof(PJRT_Api, PJRT_##name)) / sizeof(void *)))

static const PJRT_Api *api;
static struct toy *toy;
static struct trace_memory *memory;
static PJRT_Device *first, *second;
static _Thread_local struct error err;

static const char *copy_library(const char *path)
{
    SCOPED_BUF bytes = {0};
    const char *copy = arena_printf(test_arena, "%s/library.so", scratch_folder());
    assert_succeeds(file_read(path, SIZE_MAX / 2, &bytes, &err), &err);
    assert_succeeds(file_write(copy, bytes.data, bytes.size, &err), &err);
    return copy;
}

static void load(long extra_slots)
{
    int fd = memfd_create("test", 0);
    assert_int_equal(ftruncate(fd, sizeof *memory), 0);
    memory = mmap(NULL, sizeof *memory, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    memory->magic = TRACE_MEMORY_MAGIC;
    memory->wants_spans = true;
    const char *plugin = copy_library(TOY_PLUGIN);
    setenv(TRACE_MEMORY_VARIABLE, arena_printf(test_arena, "/proc/self/fd/%d", fd), true);
    setenv(TRACE_PLUGIN_VARIABLE, plugin, true);
    setenv("TOY_SLOTS", arena_printf(test_arena, "%ld", extra_slots), true);
    toy = dlsym(dlopen(plugin, RTLD_NOW), "toy");
    assert_succeeds(library_open(copy_library(TRACER), &api, &err), &err);

    CALL(Client_Create, &(PJRT_Client_Create_Args){0});
    PJRT_Client_AddressableDevices_Args own = {0};
    CALL(Client_AddressableDevices, &own);
    first = own.addressable_devices[1];
    second = own.addressable_devices[0];
}

static struct trace_counts counts(void)
{
    return trace_slot_read(memory->slots, trace_now_ns());
}

static PJRT_LoadedExecutable *compile(size_t size)
{
    PJRT_Client_Compile_Args args = {.program = &(PJRT_Program){.code_size = size}};
    CALL(Client_Compile, &args);
    return args.executable;
}

static void destroy(PJRT_LoadedExecutable *program)
{
    CALL(LoadedExecutable_Destroy, &(PJRT_LoadedExecutable_Destroy_Args){.executable = program});
}

static int launch(PJRT_LoadedExecutable *program, PJRT_Device *device, size_t arguments)
{
    PJRT_LoadedExecutable_Execute_Args args = {.executable = program,
                                               .num_devices = device ? 1 : 2,
                                               .num_args = arguments,
                                               .execute_device = device};
    int result = LIBRARY_CALL(api, LoadedExecutable_Execute, &args, &err);
    assert_null(args.device_complete_events);
    return result;
}

static void launch_new(size_t size, size_t arguments)
{
    PJRT_LoadedExecutable *program = compile(size);
    launch(program, NULL, arguments);
    destroy(program);
}

static void read_from(PJRT_Device *device)
{
    PJRT_Buffer_ToHostBuffer_Args args = {.src = (PJRT_Buffer *)device, .dst = &args};
    CALL(Buffer_ToHostBuffer, &args);
    CALL(Event_Destroy, &(PJRT_Event_Destroy_Args){.event = args.event});
}

static const char *advice(void)
{
    struct trace_counts now = counts();
    struct traced_ranks ranks = {0};
    traced_ranks_add(test_arena, &ranks, &now, -1);
    return strings_join(test_arena, trace_advise(test_arena, ranks), "\n");
}

TEST(a_longer_table_keeps_the_slots_that_we_do_not_know)
{
    load(40);
    assert_int_equal(api->struct_size, toy->api->struct_size);
    assert_memory_equal(api + 1, toy->api + 1, 40 * sizeof(void *));
    assert_ptr_equal(api->extension_start, toy);
    assert_true(api->PJRT_Buffer_Device == toy->api->PJRT_Buffer_Device);
    assert_true(api->PJRT_Compile == NULL); /* an empty slot stays empty */
}

TEST(a_shorter_table_is_not_overrun)
{
    load(-SLOTS_FROM(Executable_DeserializeAndLoad));
    assert_int_equal(api->struct_size, offsetof(PJRT_Api, PJRT_Executable_DeserializeAndLoad));
    launch_new(100, 1);
    assert_int_equal(counts().finished, 1);
}

TEST(a_plugin_that_cannot_be_loaded_is_an_error_of_initialization)
{
    setenv(TRACE_PLUGIN_VARIABLE, "/nowhere/libtpu.so", true);
    assert_true(library_open(copy_library(TRACER), &api, &err) < 0);
    assert_contains(err.message, "tracer cannot load the PJRT plugin: /nowhere/libtpu.so");

    const char *tracer = copy_library(TRACER);
    setenv(TRACE_PLUGIN_VARIABLE, tracer, true);
    assert_true(library_open(tracer, &api, &err) < 0);
    assert_contains(err.message, "is the tracer itself");
}

TEST(devices_are_ordered_and_the_fullest_is_reported)
{
    load(0);
    toy->hbm = 130;
    launch_new(100, 1);
    toy->hbm = 10;
    CALL(Client_Destroy, &(PJRT_Client_Destroy_Args){0});
    struct trace_counts now = counts();
    assert_true(now.first_device == 6 && now.devices == 2 && now.process_index == 3);
    assert_true(now.loops[0].ordinal == 1 && now.loops[1].ordinal == 2);
    assert_true(now.hbm_in_use == 70 && now.hbm_peak == 910 && now.hbm_limit == 1000);
    assert_contains(advice(), "rank 3: HBM is nearly full: 910B of 1000B");
}

static struct trace_counts during;

static void look(void)
{
    during = counts();
}

TEST(what_is_in_flight_is_known)
{
    load(0);
    toy->during_call = look;
    CALL(Plugin_Initialize, &(PJRT_Plugin_Initialize_Args){0});
    assert_int_equal(during.opening, 1);
    PJRT_LoadedExecutable *program = compile(100);
    assert_true(during.compiling == 1 && during.opening == 0);
    CALL(Event_Await, &(PJRT_Event_Await_Args){0});
    assert_true(during.waiting == 1 && during.compiling == 0);

    toy->defers = true;
    launch(program, first, 1);
    launch(program, second, 1);
    launch(program, NULL, 1);
    read_from(first);
    CALL(Buffer_ToHostBuffer, &(PJRT_Buffer_ToHostBuffer_Args){.dst = NULL});
    look();
    assert_true(during.launches == 2 && during.steps == 2 && during.finished == 0);
    assert_true(during.reads == 1 && during.waiting == 1);

    toy->fails = true; /* the errors that the callbacks are given must not leak */
    toy->finish();
    look();
    assert_true(during.finished == 2 && during.waiting == 0 && during.wait_ns > 0);
    destroy(program);
}

TEST(a_failed_call_passes_its_error_on_and_leaves_nothing_in_flight)
{
    load(0);
    PJRT_LoadedExecutable *program = compile(100);
    toy->fails = true;
    assert_true(launch(program, NULL, 1) < 0);
    assert_string_equal(err.message, "no");
    assert_true(LIBRARY_CALL(api, Client_Compile, &(PJRT_Client_Compile_Args){0}, &err) < 0);
    PJRT_Buffer_ToHostBuffer_Args copy = {.dst = &copy};
    assert_true(LIBRARY_CALL(api, Buffer_ToHostBuffer, &copy, &err) < 0);
    look();
    assert_true(during.launches == 1 && during.finished == 1 && during.compiles == 1);
    assert_true(during.compiling == 0 && during.waiting == 0);
    destroy(program);
}

static void die(void)
{
    raise(SIGKILL);
}

TEST(a_forked_child_has_its_own_counts_and_they_outlive_it)
{
    load(0);
    launch_new(100, 1);
    pid_t child = fork();
    if (child == 0) {
        toy->during_call = die;
        compile(100);
    }
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_true(counts().compiling == 0 && counts().pid == (uint64_t)getpid());
    struct trace_counts of_child = memory->slots[1].counts;
    assert_true(of_child.compiling == 1 && of_child.pid == (uint64_t)child);
}

TEST(a_process_beyond_the_last_slot_runs_uncounted)
{
    load(0);
    memory->claimed = TRACE_MAX_PROCESSES;
    pid_t child = fork();
    if (child == 0) {
        launch_new(100, 1);
        _exit(0);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(status == 0 && counts().launches == 0);
}

static void *train_on(void *device)
{
    PJRT_LoadedExecutable *program = compile(1000);
    for (int step = 0; step < TRACE_RING_SIZE; step++) {
        launch(program, device, 10);
        if (device == second || step % 100 == 0)
            read_from(device);
    }
    destroy(program);
    return NULL;
}

TEST(two_devices_of_one_process_are_told_apart)
{
    load(0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, train_on, second), 0);
    train_on(first);
    pthread_join(thread, NULL);
    assert_true(counts().launches == TRACE_RING_SIZE && counts().finished == TRACE_RING_SIZE);
    assert_int_equal(strncmp(advice(), "rank 2: every step waits", 24), 0);
}

TEST(set_up_logging_evaluating_and_saving_draw_no_advice)
{
    load(0);
    for (size_t shape = 0; shape < 30; shape++)
        launch_new(9000 + shape, 1);
    for (size_t warm_up = 0; warm_up < 3; warm_up++)
        launch_new(1000 + warm_up, 10);
    assert_string_equal(advice(), "");

    PJRT_LoadedExecutable *train = compile(1000), *evaluate = compile(400), *helper = compile(50);
    for (int epoch = 0; epoch < 3; epoch++) {
        for (int step = 0; step < 20; step++) {
            for (int i = 0; i < 3; i++)
                launch(helper, NULL, 1);
            launch(train, NULL, 10);
            if (step % 5 == 0)
                read_from(first);
        }
        for (int i = 0; i < 100; i++) {
            launch(evaluate, NULL, 6);
            read_from(first);
        }
        for (size_t tensor = 0; tensor < 50; tensor++) {
            launch_new(200 + tensor, 1);
            read_from(first);
        }
    }
    assert_int_equal(counts().loops[0].steps, 63);
    assert_string_equal(advice(), "");
    destroy(train);
    destroy(evaluate);
    destroy(helper);
}

TEST(changing_shapes_are_seen_in_the_step_and_beside_it)
{
    load(0);
    for (size_t step = 0; step < 40; step++)
        launch_new(1000 + step % 7, 10);
    assert_contains(advice(), "rank 3: still compiling at step 40: shapes change");

    load(0);
    PJRT_LoadedExecutable *train = compile(1000);
    for (size_t step = 0; step < 12; step++) {
        launch_new(50, 1);
        launch(train, NULL, 10);
    }
    assert_contains(advice(), "still compiling at step 12");
    destroy(train);
}

TEST(a_program_from_the_cache_is_no_compile)
{
    load(0);
    for (int step = 0; step < 40; step++) {
        PJRT_Executable_DeserializeAndLoad_Args args = {.serialized_executable_size = 1000};
        CALL(Executable_DeserializeAndLoad, &args);
        launch(args.loaded_executable, NULL, 10);
        destroy(args.loaded_executable);
    }
    assert_true(counts().cache_loads == 40 && counts().compiles == 0);
    assert_string_equal(advice(), "");
}

TEST(more_sizes_than_families_are_all_counted)
{
    load(0);
    uint64_t launches = 0;
    for (size_t size = 10; size < SIZE_MAX / 2; size += size / 4, launches++)
        launch_new(size, 1);
    assert_true(launches > TRACE_MAX_FAMILIES);
    for (int i = 0; i < TRACE_MAX_FAMILIES; i++)
        launches -= memory->slots[0].families[0][i].loop.steps;
    assert_int_equal(launches, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_longer_table_keeps_the_slots_that_we_do_not_know),
        cmocka_unit_test(a_shorter_table_is_not_overrun),
        cmocka_unit_test(a_plugin_that_cannot_be_loaded_is_an_error_of_initialization),
        cmocka_unit_test(devices_are_ordered_and_the_fullest_is_reported),
        cmocka_unit_test(what_is_in_flight_is_known),
        cmocka_unit_test(a_failed_call_passes_its_error_on_and_leaves_nothing_in_flight),
        cmocka_unit_test(a_forked_child_has_its_own_counts_and_they_outlive_it),
        cmocka_unit_test(a_process_beyond_the_last_slot_runs_uncounted),
        cmocka_unit_test(two_devices_of_one_process_are_told_apart),
        cmocka_unit_test(set_up_logging_evaluating_and_saving_draw_no_advice),
        cmocka_unit_test(changing_shapes_are_seen_in_the_step_and_beside_it),
        cmocka_unit_test(a_program_from_the_cache_is_no_compile),
        cmocka_unit_test(more_sizes_than_families_are_all_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
