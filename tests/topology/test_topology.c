#include "support.h"

#include "base/text.h"
#include "topology/drawing.h"
#include "topology/slice.h"
#include "topology/variables.h"

#include <string.h>

/* The default grid of every published type: from torch_xla for v2 and v3, and from Google's xpk
 * and MaxText for the rest. A type's size follows from its grid. */
static const char V4_GRIDS[] =
    "2x2x1 2x2x2 2x2x4 2x4x4 4x4x4 4x4x8 4x4x12 4x8x8 8x8x8 8x8x12 8x8x16 8x16x16";

static const char V5P_AND_TPU7X_GRIDS[] =
    "2x2x1 2x2x2 2x2x4 2x4x4 4x4x4 4x4x8 4x4x12 4x8x8 4x4x20 4x8x12 4x4x28 8x8x8 4x12x12 4x8x20 "
    "4x4x44 8x8x12 4x4x52 4x8x28 4x12x20 8x8x16 4x4x68 8x12x12 4x4x76 8x8x20 4x12x28 4x8x44 "
    "4x4x92 8x12x16 4x20x20 4x8x52 12x12x12 8x8x28 4x4x116 8x12x20 4x4x124 8x16x16 4x12x44 4x8x68 "
    "4x20x28 12x12x16 4x4x148 4x8x76 4x12x52 8x16x20 4x4x164 8x12x28 4x4x172 8x8x44 12x12x20 "
    "4x8x92 4x4x188 12x16x16 4x28x28 8x20x20 4x12x68 8x8x52 4x4x212 12x12x24 4x20x44 8x16x28 "
    "4x12x76 4x8x116 4x4x236 12x16x20 4x4x244 4x8x124 12x12x28 16x16x16 4x20x52 8x12x44 8x8x68 "
    "4x12x92 8x20x28 12x16x24 4x8x148 12x20x20 8x8x76 4x28x44 8x12x52 16x16x20 12x12x36 4x8x164 "
    "12x16x28 4x20x68 4x8x172 4x12x116 8x16x44 12x20x24 4x28x52 8x8x92 4x12x124 4x8x188 4x20x76 "
    "16x16x24 12x24x24 16x20x28";

static const char V5E_AND_V6E_GRIDS[] = "1x1 2x2 2x4 4x4 4x8 8x8 8x16 16x16";

static const struct series {
    const char *prefix;
    int size_per_chip;
    int devices_per_chip;
    int most_chips_on_one_host;
    const char *grids;
} SERIES[] = {
    {"v2", 2, 2, 4, "2x2 4x4 8x8 8x16 16x16"},
    {"v3", 2, 2, 4, "2x2 4x4 4x8 8x8 8x16 16x16 16x32 32x32"},
    {"v4", 2, 1, 4, V4_GRIDS},
    {"v5litepod", 1, 1, 8, V5E_AND_V6E_GRIDS},
    {"v5p", 2, 1, 4, V5P_AND_TPU7X_GRIDS},
    {"v6e", 1, 1, 8, V5E_AND_V6E_GRIDS},
    {"tpu7x", 2, 2, 4, V5P_AND_TPU7X_GRIDS},
    {"tpu7x", 2, 2, 4, "1x1x1 16x16x32 16x24x24"},
};

static struct shape parse(const char *type)
{
    struct shape shape;
    struct error err;
    assert_succeeds(shape_parse(type, &shape, &err), &err);
    return shape;
}

static void check_published_type(const struct series *series, const char *grid_text)
{
    struct bounds grid;
    assert_true(bounds_parse(grid_text, &grid));
    int chips = bounds_volume(grid);
    char *type = arena_printf(test_arena, "%s-%d", series->prefix, chips * series->size_per_chip);
    struct shape shape = parse(type);
    assert_string_equal(shape_topology(&shape).text, grid_text);
    assert_string_equal(shape_type(&shape).text, type);
    assert_int_equal(shape_devices(&shape), chips * series->devices_per_chip);

    bool is_one_host = chips <= series->most_chips_on_one_host;
    assert_int_equal(shape_hosts(&shape), is_one_host ? 1 : chips / 4);
    assert_true(bounds_equal(shape.chips_per_host, is_one_host ? grid : BOUNDS(2, 2, 1)));

    struct shape by_grid = parse(arena_printf(test_arena, "%s-%s", series->prefix, grid_text));
    assert_true(bounds_equal(by_grid.hosts, shape.hosts));
}

TEST(every_published_type_has_its_published_shape)
{
    size_t types = 0;
    for (size_t i = 0; i < COUNT_OF(SERIES); i++) {
        struct strings grids = strings_split(test_arena, SERIES[i].grids, ' ');
        for (size_t g = 0; g < grids.count; g++, types++)
            check_published_type(&SERIES[i], grids.items[g]);
    }
    assert_int_equal(types, 236);
}

TEST(axes_wrap_in_whole_cubes_and_at_sixteen)
{
    static const char *const CASES[][2] = {
        {"v4-64", "false,false,false"},   {"v4-128", "true,true,true"},
        {"tpu7x-2", "false,false,false"}, {"v5p-17920", "true,true,true"},
        {"v5e-64", "false,false,false"},  {"v5e-128", "false,true,false"},
        {"v6e-256", "true,true,false"},   {"v3-512", NULL}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct shape shape = parse(CASES[i][0]);
        assert_true(text_equal(shape_wrap(&shape), CASES[i][1]));
    }
}

TEST(other_spellings_name_the_same_type)
{
    static const char *const CASES[][2] = {{"V4-8", "v4-8"},
                                           {"v5e-8", "v5litepod-8"},
                                           {"v5lite-4", "v5litepod-4"},
                                           {"v7x-16", "tpu7x-16"},
                                           {"v5p-4X4X16", "v5p-512"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct shape shape = parse(CASES[i][0]);
        assert_string_equal(shape_type(&shape).text, CASES[i][1]);
    }
    assert_string_equal(bounds_format(parse("v5p-4x4x16").hosts).text, "2,2,16");
}

TEST(an_unknown_type_gets_the_nearest_ones)
{
    static const char *const CASES[][2] = {
        {"", "v2, v3, v4"},          {"v4", "such as v4-8"},        {"v9-8", "tpu7x"},
        {"v4--8", "such as v4-8"},   {"v4-0", "is v4-8"},           {"v4-9", "v4-8 and v4-16"},
        {"v3-16", "v3-8 and v3-32"}, {"v2-64", "v2-32 and v2-128"}, {"v6e-2", "v6e-1 and v6e-4"},
        {"v6e-512", "is v6e-256"},   {"v4-99999999999", "such as"}, {"v4-1x1x8", "is v4-2x2x2"},
        {"v6e-2x2x4", "is v6e-4x4"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct shape shape;
        struct error err;
        assert_int_equal(shape_parse(CASES[i][0], &shape, &err), -1);
        assert_true(error_is_usage(&err));
        assert_contains(err.hint, CASES[i][1]);
    }
}

TEST(every_accepted_size_is_consistent)
{
    for (const struct generation *g = GENERATIONS; g < GENERATIONS + GENERATION_COUNT; g++) {
        for (int chips = -1; chips <= 2 * g->max_chips; chips++) {
            struct shape shape;
            if (!shape_for_chips(g, chips, &shape))
                continue;
            assert_int_equal(shape_chips(&shape), chips);
            assert_true(shape_hosts(&shape) <= MAX_HOSTS);
            assert_int_equal(shape_hosts(&shape) * shape_nodes_per_host(&shape) *
                                 generation_devices_per_node(g),
                             shape_devices(&shape));
        }
    }
}

TEST(generations_are_told_apart_by_pci_id)
{
    assert_string_equal(generation_by_pci_id(0x27, 0x4e)->name, "v2");
    assert_string_equal(generation_by_pci_id(0x27, 0x4f)->name, "v3");
    assert_string_equal(generation_by_pci_id(0x63, 0x1234)->name, "v5e");
    assert_string_equal(generation_by_pci_id(0x62, 0)->name, "v5p");
    assert_null(generation_by_pci_id(0x27, 0));
    assert_string_equal(text_from_bytes(generation_usable_hbm(generation_by_name("v3"))).text,
                        "15.48G");
}

TEST(malformed_bounds_are_refused)
{
    struct strings bad = STRINGS("", "4", "2,", ",2", "2,,2", "0,1,1", "2,-2,1", "2;2", "2.0,2",
                                 "1,1,1,1,1", "200,200,1", "99999999999999999999,1");
    struct bounds bounds;
    for (size_t i = 0; i < bad.count; i++)
        assert_false(bounds_parse(bad.items[i], &bounds));
    assert_true(bounds_parse(" 2, 4 ", &bounds));
    assert_true(bounds_equal(bounds, BOUNDS(2, 4, 1)));
}

static struct bounds random_box(struct rng *rng)
{
    struct bounds box;
    for (int axis = 0; axis < AXIS_COUNT; axis++)
        box.at[axis] = 1 + (int)rng_below(rng, axis == AXIS_CORE ? 2 : 6);
    return box;
}

TEST(operations_on_bounds_invert_each_other)
{
    struct rng rng = {4};
    for (int round = 0; round < 500; round++) {
        struct bounds a = random_box(&rng);
        struct bounds b = random_box(&rng);
        struct bounds back;
        assert_true(bounds_parse(bounds_format(a).text, &back) && bounds_equal(back, a));
        assert_true(bounds_divide(bounds_multiply(a, b), b, &back) && bounds_equal(back, a));
        if (bounds_divide(a, b, &back))
            assert_true(bounds_equal(bounds_multiply(back, b), a));
        for (int index = 0; index < bounds_volume(a); index++)
            assert_int_equal(bounds_index(a, bounds_position(a, index)), index);
    }
    assert_int_equal(bounds_position(BOUNDS(2, 2, 2), 1).at[AXIS_X], 1);
}

static const char *draw(const char *type, int width)
{
    SCOPED_BUF out = {0};
    struct shape shape = parse(type);
    drawing_append(&out, &shape, numbers_below(test_arena, (size_t)shape_hosts(&shape)).at, width);
    return arena_copy_buf(test_arena, &out);
}

TEST(the_drawing_boxes_chips_by_host)
{
    assert_string_equal(draw("v3-32", 80), "+h0---+h1---+\n"
                                           "| o o | o o |\n"
                                           "| o o | o o |\n"
                                           "+h2---+h3---+\n"
                                           "| o o | o o |\n"
                                           "| o o | o o |\n"
                                           "+-----+-----+\n");
    assert_string_equal(draw("v4-16", 80), "z=0       z=1\n"
                                           "+h0---+   +h1---+\n"
                                           "| o o |   | o o |\n"
                                           "| o o |   | o o |\n"
                                           "+-----+   +-----+\n");
}

TEST(a_long_pod_is_cut_short_and_fits_the_width)
{
    const char *text = draw("v5p-7808", 60);
    assert_true(text_ends_with(text, "up to z=243\n"));
    struct strings lines = strings_split(test_arena, text, '\n');
    assert_true(lines.count < 40);
    for (size_t i = 0; i < lines.count; i++)
        assert_true(strlen(lines.items[i]) <= 60);
}

TEST(host_names_cannot_carry_options_or_separators)
{
    struct error err;
    assert_succeeds(slice_check_host_name("t1v-n-1_w-0.c.project.internal", &err), &err);
    assert_succeeds(slice_check_host_name("10.0.0.2", &err), &err);
    struct strings bad =
        STRINGS("", "-v", "a b", "a,b", "a:1", "a;b", "a\n", arena_printf(test_arena, "%0254d", 0));
    for (size_t i = 0; i < bad.count; i++)
        assert_int_equal(slice_check_host_name(bad.items[i], &err), -1);
}

TEST(variables_are_about_the_process_or_the_slice)
{
    assert_true(variable_places_process("TPU_PROCESS_BOUNDS"));
    assert_false(variable_describes_slice("TPU_PROCESS_BOUNDS"));
    assert_true(variable_describes_slice("TPU_HOST_BOUNDS"));
    assert_true(variable_describes_slice("MEGASCALE_SLICE_ID"));
    assert_false(variable_places_process("TPU_LIBRARY_PATH"));
    assert_false(variable_describes_slice("TPU_LIBRARY_PATH"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_published_type_has_its_published_shape),
        cmocka_unit_test(axes_wrap_in_whole_cubes_and_at_sixteen),
        cmocka_unit_test(other_spellings_name_the_same_type),
        cmocka_unit_test(an_unknown_type_gets_the_nearest_ones),
        cmocka_unit_test(every_accepted_size_is_consistent),
        cmocka_unit_test(generations_are_told_apart_by_pci_id),
        cmocka_unit_test(malformed_bounds_are_refused),
        cmocka_unit_test(operations_on_bounds_invert_each_other),
        cmocka_unit_test(the_drawing_boxes_chips_by_host),
        cmocka_unit_test(a_long_pod_is_cut_short_and_fits_the_width),
        cmocka_unit_test(host_names_cannot_carry_options_or_separators),
        cmocka_unit_test(variables_are_about_the_process_or_the_slice),
    };
    return cmocka_run_group_tests_name("topology", tests, NULL, NULL);
}
