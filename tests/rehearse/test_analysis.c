#include "base/file.h"
#include "base/tiles.h"
#include "hlo_writer.h"
#include "rehearse/program/program.h"
#include "rehearse/report.h"

#include <json-c/json.h>
#include <math.h>

#define SQUARE BF16(1024, 1024)

static const double MIB = 1 << 20;
static const double SQUARE_BYTES = 2 << 20;
static const double SQUARE_FLOPS = 2.0 * 1024 * 1024 * 1024;

#define assert_near(value, expected) assert_float_equal((float)((value) / (expected)), 1, 1e-3F)

static struct hardware hardware_of(const char *type, int slices)
{
    struct hardware hardware = {.slices = slices};
    struct error err;
    assert_succeeds(shape_parse(type, &hardware.shape, &err), &err);
    return hardware;
}

static const struct program *analyse_on(const char *type, int slices, struct proto bytes)
{
    struct hardware hardware = hardware_of(type, slices);
    struct error err;
    const struct program *program = program_analyse(test_arena, &hardware, bytes, &err);
    assert_succeeds(program ? 0 : -1, &err);
    return program;
}

static const struct program *analyse(struct proto bytes)
{
    return analyse_on("v6e-8", 1, bytes);
}

static double extra(struct proto bytes)
{
    return analyse(bytes)->plain_bytes;
}

TEST(arrays_are_padded_to_tiles_on_their_best_axes)
{
    assert_near(tiled_bytes((int64_t[]){1024, 256}, 2, 16), 1024 * 256 * 2.0);
    assert_near(tiled_bytes((int64_t[]){100, 100}, 2, 32), 104 * 128 * 4.0);
    assert_near(tiled_bytes((int64_t[]){1024, 3}, 2, 32), 4 * 1024 * 4.0);
    assert_near(tiled_bytes((int64_t[]){5}, 1, 32), 128 * 4.0);
    assert_true(tiled_bytes((int64_t[]){0, 8}, 2, 32) == 0);
}

static struct proto elementwise_chain(struct proto donation)
{
    int wide = op("convert", F32(1024, 1024), IDS(parameter(0, SQUARE)), NOTHING);
    int ones = op("broadcast", F32(1024, 1024), IDS(constant(1)), NOTHING);
    int flat = op("reshape", F32(1 << 20), IDS(alike("add", IDS(wide, ones), NOTHING)), NOTHING);
    op("convert", BF16(1 << 20), IDS(alike("tanh", IDS(flat), NOTHING)), NOTHING);
    return module(donation);
}

TEST(an_elementwise_chain_holds_only_its_result_and_a_donation_not_even_that)
{
    assert_near(extra(elementwise_chain(NOTHING)), SQUARE_BYTES);
    assert_true(extra(elementwise_chain(donating(0))) == 0);
}

enum scan_kind { PLAIN, OFFLOADING, FROM_AN_ARGUMENT };

/* Multiplies by a weight, and stacks each trip's input. A limit of 0 is a random one. */
static struct proto scan(const char *comparison, int limit, enum scan_kind kind)
{
    struct proto stack_shape = BF16(12, 1024, 1024);
    struct proto state = JOIN(number(2, 13), message(4, S32), message(4, SQUARE),
                              message(4, SQUARE), message(4, stack_shape));
    int carried = parameter(0, state);
    int trip = element(carried, 0);
    int h = element(carried, 1);
    int weight = element(carried, 2);
    int saved = kind == OFFLOADING ? alike("custom-call", IDS(h), text(28, "MoveToHost")) : h;
    int stack = alike("dynamic-update-slice", IDS(element(carried, 3), saved, trip), NOTHING);
    tuple(
        IDS(alike("add", IDS(trip, constant(2)), NOTHING), dot(SQUARE, h, weight), weight, stack));
    int body = computation();

    int counter = element(parameter(0, state), 0);
    int bound = limit ? constant(limit) : op("rng", S32, NO_IDS, NOTHING);
    op("compare", PRED, IDS(counter, bound), text(63, comparison));
    int condition = computation();

    int zeros = op("broadcast", stack_shape, IDS(constant(0)), NOTHING);
    int first = kind == FROM_AN_ARGUMENT ? parameter(2, S32) : constant(0);
    int start = tuple(IDS(first, parameter(0, SQUARE), parameter(1, SQUARE), zeros));
    element(alike("while", IDS(start), repeated(38, IDS(body, condition))), 1);
    return module(NOTHING);
}

TEST(a_loop_counts_by_its_trips)
{
    assert_near(analyse(scan("LT", 24, PLAIN))->timing.flops, 12 * SQUARE_FLOPS);
    assert_near(analyse(scan("LT", 24, FROM_AN_ARGUMENT))->timing.flops, 12 * SQUARE_FLOPS);
    assert_near(analyse(scan("LE", 24, PLAIN))->timing.flops, 13 * SQUARE_FLOPS);
    assert_near(analyse(scan("LT", 0, PLAIN))->timing.flops, SQUARE_FLOPS);
}

TEST(a_loop_updates_its_stack_in_place_and_an_offloaded_one_takes_no_hbm)
{
    assert_near(extra(scan("LT", 24, PLAIN)), (12 + 2) * SQUARE_BYTES);
    const struct program *offloading = analyse(scan("LT", 24, OFFLOADING));
    assert_near(offloading->plain_bytes, 2 * SQUARE_BYTES);
    assert_near(offloading->offloaded_bytes, 12 * SQUARE_BYTES);
}

/* Each layer gathers its weight, which the backward pass uses again. */
static struct proto sharded_layers(int layers)
{
    int *gathered = arena_array(test_arena, (size_t)layers, sizeof(int));
    int h = parameter(0, BF16(8, 1024));
    for (int i = 0; i < layers; i++) {
        gathered[i] =
            op("all-gather", SQUARE, IDS(parameter(i + 1, BF16(128, 1024))), groups(8, 8));
        h = dot(BF16(8, 1024), h, gathered[i]);
    }
    for (int i = layers; i-- > 0;)
        h = dot(BF16(8, 1024), h, gathered[i]);
    return module(NOTHING);
}

TEST(a_compiler_that_is_short_of_memory_gathers_weights_again)
{
    const struct program *program = analyse(sharded_layers(100));
    assert_near(program->plain_bytes, 100 * SQUARE_BYTES + 2 * 16384);
    assert_true(program->least_bytes >= SQUARE_BYTES);
    assert_true(program->thrifty_bytes < 12 * SQUARE_BYTES);
    assert_near(program->timing.collective_bytes, 100 * SQUARE_BYTES);
}

TEST(a_long_program_does_not_exhaust_the_stack)
{
    assert_near(analyse(sharded_layers(20000))->timing.flops, 40000 * SQUARE_FLOPS / 128);
}

static double link_seconds(const char *type, int slices, const char *opcode, int size, bool is_cut)
{
    struct hardware hardware = hardware_of(type, slices);
    int whole = alike(opcode, IDS(parameter(0, BF16(16384, 16384))),
                      groups(size, hardware_devices(&hardware)));
    if (is_cut)
        op("dynamic-slice", BF16(16384 / size, 16384), IDS(whole, constant(0)), NOTHING);
    return analyse_on(type, slices, module(NOTHING))->timing.seconds[LOW][BY_LINKS];
}

TEST(a_collective_uses_the_links_of_the_axes_that_it_spans)
{
    double one_link = 512 * MIB / 90e9;
    assert_near(link_seconds("v6e-256", 1, "all-gather", 256, false), one_link * 255 / 256 / 4);
    assert_near(link_seconds("v6e-256", 1, "all-gather", 16, false), one_link * 15 / 16 / 2);
    assert_near(link_seconds("v6e-64", 1, "all-gather", 64, false), one_link * 63 / 64 / 2);
    assert_near(link_seconds("v5p-128", 1, "all-reduce", 64, false), 2 * one_link * 63 / 64 / 6);
    assert_near(link_seconds("v6e-4", 2, "all-gather", 8, false),
                one_link * 3 / 4 / 2 + 512 * MIB / 8 / 12.5e9 + 50e-6);
}

TEST(an_all_reduce_that_is_only_sliced_is_a_reduce_scatter)
{
    assert_true(link_seconds("v6e-8", 1, "all-reduce", 8, true) <
                0.51 * link_seconds("v6e-8", 1, "all-reduce", 8, false));
}

TEST(a_kernel_costs_what_it_says)
{
    alike("custom-call", IDS(parameter(0, SQUARE)),
          JOIN(text(28, "tpu_custom_call"), text(43, "{\"flops\": 5000000, \"bytes\": 1.64e12}")));
    const struct program *program = analyse(module(NOTHING));
    assert_near(program->timing.flops, 5e6);
    assert_near(program->timing.seconds[LOW][BY_MEMORY], 1.0);
}

TEST(a_damaged_module_is_refused_or_analysed)
{
    struct hardware hardware = hardware_of("v6e-8", 2);
    struct proto modules[] = {scan("LT", 24, OFFLOADING), sharded_layers(3)};
    struct rng rng = {1};
    int refused = 0;
    for (size_t round = 0; round < 4000; round++) {
        struct proto whole = modules[round % COUNT_OF(modules)];
        size_t size = round % 10 ? whole.left : 1 + rng_below(&rng, whole.left);
        unsigned char *bytes = (unsigned char *)copy_exactly(whole.at, size);
        bytes[rng_below(&rng, size)] ^= (unsigned char)(1 << rng_below(&rng, 8));
        SCOPED_ARENA arena = {0};
        struct error err;
        refused += !program_analyse(&arena, &hardware, (struct proto){bytes, size}, &err);
    }
    assert_in_range(refused, 1000, 3900);
}

/* The step is the events' lines from the second on. */
static const char *report(const char *type, struct proto program, const char *events, bool as_json)
{
    struct rehearsal rehearsal = {scratch_folder(),
                                  hardware_of(type, 1).shape,
                                  1,
                                  1,
                                  100,
                                  0,
                                  STRINGS("Nothing was written.")};
    scratch_write(rehearsal.folder, "events", events);
    struct error err;
    const char *path = scratch_write(rehearsal.folder, "programs/7.pb", "");
    assert_succeeds(file_write(path, program.at, program.left, &err), &err);
    SCOPED_BUF out = {0};
    if (rehearsal_report(&rehearsal, as_json, &out, &err) < 0)
        return arena_strdup(test_arena, err.message);
    if (as_json)
        assert_int_equal(json_object_put(json_tokener_parse(out.data)), 1);
    return arena_copy_buf(test_arena, &out);
}

/* Doubles 20 GiB of sharded state. */
static struct proto large_update(struct proto donation)
{
    struct proto sharding = message(40, JOIN(number(1, 3), repeated(3, IDS(8, 1))));
    int state = op("parameter", F32(5 << 15, 1 << 15), NO_IDS, sharding);
    alike("add", IDS(state, state), message(7, JOIN(text(3, "/home/me/train.py"), number(4, 12))));
    return module(donation);
}

TEST(a_job_that_is_too_large_is_told_what_would_help)
{
    const char *events = "compile 7\nlaunch 7 21474836480 0\n";
    const char *text = report("v6e-8", large_update(NOTHING), events, false);
    assert_contains(text, "It is too large, likely by 8.75G and at least by 8.75G.");
    assert_contains(text, "20.00G  f32[163840,32768]              train.py:12");
    assert_contains(text, "v6e-16         about 20.00G of 31.25G");
    assert_contains(text, "Donate the step's state");
    assert_contains(text, "set by memory");
    assert_contains(text, "Nothing was written.");

    const char *json = report("v6e-8", large_update(donating(0)), events, true);
    assert_contains(json, "\"verdict\": \"fits\"");
    assert_contains(json, "\"resident_bytes\": 21474836480");
    assert_contains(json, "\"findings\": []");
}

static const char *with_room(int mib)
{
    return arena_printf(test_arena, "\nlaunch 7 %.0f 0\n", (32000 - mib) * MIB);
}

TEST(the_verdict_is_sure_only_outside_the_band)
{
    struct proto layers = sharded_layers(100);
    assert_contains(report("v6e-8", layers, with_room(300), false), "It fits, with at least");
    assert_contains(report("v6e-8", layers, with_room(100), false), "may have to recompute");
    assert_contains(report("v6e-8", layers, with_room(20), true), "\"verdict\": \"depends\"");
    assert_contains(report("v6e-8", layers, with_room(1), true), "\"verdict\": \"too_large\"");
}

TEST(what_the_host_does_in_each_step_is_found)
{
    const char *json = report("v6e-8", large_update(donating(0)),
                              "\ncompile 7\nlaunch 7 5 200000000000\nread 4 stand-in\nlaun", true);
    assert_contains(json, "\"kind\": \"recompile\"");
    assert_contains(json, "\"kind\": \"host-wait\"");
    assert_contains(json, "\"kind\": \"host-memory\"");
}

TEST(a_damaged_folder_is_an_error)
{
    struct proto program = large_update(NOTHING);
    assert_contains(report("v6e-8", program, "\nlaunch 7 many 0\n", true), "events:2: the line");
    assert_contains(report("v6e-8", program, "\nlaunch 8 0 0\n", true), "8.pb");
    assert_contains(report("v6e-8", program, "\n", true), "ran no program");
    program.left -= 9;
    assert_contains(report("v6e-8", program, "\nlaunch 7 0 0\n", true), "cut short");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_are_padded_to_tiles_on_their_best_axes),
        cmocka_unit_test(an_elementwise_chain_holds_only_its_result_and_a_donation_not_even_that),
        cmocka_unit_test(a_loop_counts_by_its_trips),
        cmocka_unit_test(a_loop_updates_its_stack_in_place_and_an_offloaded_one_takes_no_hbm),
        cmocka_unit_test(a_compiler_that_is_short_of_memory_gathers_weights_again),
        cmocka_unit_test(a_long_program_does_not_exhaust_the_stack),
        cmocka_unit_test(a_collective_uses_the_links_of_the_axes_that_it_spans),
        cmocka_unit_test(an_all_reduce_that_is_only_sliced_is_a_reduce_scatter),
        cmocka_unit_test(a_kernel_costs_what_it_says),
        cmocka_unit_test(a_damaged_module_is_refused_or_analysed),
        cmocka_unit_test(a_job_that_is_too_large_is_told_what_would_help),
        cmocka_unit_test(the_verdict_is_sure_only_outside_the_band),
        cmocka_unit_test(what_the_host_does_in_each_step_is_found),
        cmocka_unit_test(a_damaged_folder_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
