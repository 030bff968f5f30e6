#include "support.h"

#include "base/file.h"
#include "base/text.h"
#include "hosts/layout_cache.h"
#include "topology/part.h"
#include "topology/tpu_env.h"
#include "virtual/pod/mesh.h"
#include "virtual/pod/pod.h"

#include <string.h>

static const char *const TYPES[] = {"v2-8",   "v3-8",    "v3-64",   "v4-8",    "v4-32", "v4-128",
                                    "v5e-1",  "v5e-8",   "v5e-64",  "v5p-16",  "v6e-4", "v6e-8",
                                    "v6e-32", "tpu7x-2", "tpu7x-8", "tpu7x-64"};

static struct slice slice_of(const char *type)
{
    struct shape shape;
    struct error err;
    assert_succeeds(shape_parse(type, &shape, &err), &err);
    return pod_describe(test_arena, &shape, 0);
}

static struct numbers numbers(const char *text)
{
    struct numbers list = {0};
    assert_true(numbers_parse(test_arena, text, MAX_HOSTS, &list));
    return list;
}

/* Has the virtual TPU check the slice's processes. Returns what it makes of their chips. */
static struct mesh *open_slice(const struct slice *whole, const struct slice *part, bool per_chip)
{
    int per_host = per_chip ? slice_processes_per_host(part) : 1;
    const struct claim *claims[TPU_MAX_DEVICES];
    struct error err;
    for (int task = 0; task < per_host * (int)part->hosts.count; task++) {
        int host = task / per_host;
        struct env env = tpu_env_export(test_arena, part, host);
        if (per_chip)
            tpu_env_place_process(test_arena, &env, part,
                                  tpu_env_process_addresses(test_arena, part), host,
                                  task % per_host);
        struct claim *claim = arena_array(test_arena, 1, sizeof *claim);
        int worker = part->part.workers.count ? part->part.workers.at[host] : host;
        assert_succeeds(
            claim_resolve(test_arena, &whole->shape, whole->hosts, worker, env, claim, &err), &err);
        claims[task] = claim;
    }
    struct mesh *mesh = arena_array(test_arena, 1, sizeof *mesh);
    assert_succeeds(mesh_build(test_arena, &whole->shape, CABLING_SHUFFLED, claims, mesh, &err),
                    &err);
    return mesh;
}

static struct layout probe(const struct slice *whole)
{
    const struct mesh *mesh = open_slice(whole, whole, false);
    struct bounds *corners = arena_array(test_arena, whole->hosts.count, sizeof *corners);
    for (int id = mesh->device_count - 1; id >= 0; id--)
        corners[mesh->devices[id].task] = mesh->devices[id].position;
    struct layout layout;
    struct error err;
    assert_succeeds(layout_from_corners(test_arena, &whole->shape, corners, &layout, &err), &err);
    return layout;
}

/* Returns how many devices the selection opens, or 0 with `err` set. */
static int try_selection(const struct slice *whole, struct selection selection, struct error *err)
{
    struct layout layout = probe(whole);
    struct extent extent;
    struct slice part = *whole;
    if (selection_measure(test_arena, &whole->shape, &selection, &extent, err) < 0 ||
        (!extent_is_whole(extent, &whole->shape) &&
         part_cut(test_arena, whole, selection.workers, extent, &layout, &part, err) < 0))
        return 0;
    int devices = open_slice(whole, &part, true)->device_count;
    assert_int_equal(open_slice(whole, &part, false)->device_count, devices);
    return extent.is_one_device ? 1 : devices;
}

TEST(every_count_opens_that_many_devices_or_is_refused)
{
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        struct slice whole = slice_of(TYPES[i]);
        int all = shape_devices(&whole.shape);
        for (int count = 1; count <= all + 1; count++) {
            struct error err;
            bool works = count <= all && (count & (count - 1)) == 0;
            assert_int_equal(try_selection(&whole, (struct selection){.devices = count}, &err),
                             works ? count : 0);
        }
    }
}

static struct numbers members(unsigned mask)
{
    struct numbers list = {0};
    for (int bit = 0; mask >> bit; bit++) {
        if (mask >> bit & 1)
            numbers_push(test_arena, &list, bit);
    }
    return list;
}

/* The sets that a hint names after each `flag`. */
static void assert_suggestions_work(const struct slice *whole, const char *hint, const char *flag)
{
    assert_contains(hint, flag);
    for (const char *at = strstr(hint, flag); at; at = strstr(at + 1, flag)) {
        const char *start = at + strlen(flag);
        const char *end = strstr(start, ", or ");
        struct numbers set =
            numbers(arena_strndup(test_arena, start, end ? (size_t)(end - start) : strlen(start)));
        struct selection selection = {0};
        *(text_equal(flag, "--chips ") ? &selection.chips : &selection.workers) = set;
        struct error err;
        assert_true(try_selection(whole, selection, &err) > 0);
    }
}

TEST(every_set_of_chips_opens_or_names_some_that_do)
{
    struct slice whole = slice_of("v6e-8");
    int accepted = 0;
    for (unsigned mask = 1; mask < 256; mask++) {
        struct error err;
        int devices = try_selection(&whole, (struct selection){.chips = members(mask)}, &err);
        accepted += devices > 0;
        if (devices)
            assert_int_equal(devices, __builtin_popcount(mask));
        else
            assert_suggestions_work(&whole, err.hint, "--chips ");
    }
    assert_int_equal(accepted, 8 + 4 + 2 + 1);
}

TEST(every_set_of_workers_opens_or_names_some_that_do)
{
    struct slice whole = slice_of("v3-64"); /* 2 by 4 hosts */
    int accepted = 0;
    for (unsigned mask = 1; mask < 256; mask++) {
        struct error err;
        int hosts = __builtin_popcount(mask);
        int devices = try_selection(&whole, (struct selection){.workers = members(mask)}, &err);
        accepted += devices > 0;
        if (devices)
            assert_int_equal(devices, 8 * hosts);
        else if (8 % hosts == 0)
            assert_suggestions_work(&whole, err.hint, "--workers ");
        else
            assert_contains(err.hint, hosts == 3 ? "2 and 4" : "4 and 8");
    }
    assert_int_equal(accepted, 8 + (4 + 4) + (2 + 2) + 1);
}

TEST(flags_combine_or_say_how_they_disagree)
{
    const struct {
        const char *type;
        struct selection selection;
        int devices;
        const char *error;
    } cases[] = {
        {"v4-32", {.workers = numbers("2"), .devices = 2}, .devices = 2},
        {"v4-32", {.workers = numbers("2"), .chips = numbers("2,3"), .devices = 2}, .devices = 2},
        {"v4-32", {.workers = numbers("0,1"), .chips = numbers("0-3")}, .devices = 8},
        {"v3-8", {.chips = numbers("3"), .devices = 1}, .devices = 1},
        {"v3-8", {.processes_per_host = 1}, .devices = 1},
        {"v3-8", {.processes_per_host = 4}, .devices = 8},
        {"v3-32", {.processes_per_host = 8}, .devices = 32},
        {"v4-32", {.processes_per_host = 4, .hosts = 2}, .devices = 8},
        {"v4-32", {.processes_per_host = 2}, .devices = 2},
        {"v4-32", {.processes_per_host = 2, .hosts = 4}, .error = "runs 4 processes"},
        {"v4-8", {.processes_per_host = 8}, .error = "runs 4 processes"},
        {"v4-32", {.workers = numbers("0,1"), .devices = 4}, .error = "--workers selects 8"},
        {"v4-32", {.workers = numbers("1"), .devices = 8}, .error = "--workers selects 4"},
        {"v4-8", {.chips = numbers("0"), .devices = 2}, .error = "--chips selects 1"},
        {"v4-32", {.workers = numbers("0,1"), .chips = numbers("0")}, .error = "of one host"},
        {"v4-32", {.workers = numbers("4")}, .error = "has 4 hosts"},
        {"v4-8", {.chips = numbers("4")}, .error = "names chip 4"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct slice whole = slice_of(cases[i].type);
        struct error err;
        assert_int_equal(try_selection(&whole, cases[i].selection, &err), cases[i].devices);
        if (cases[i].error)
            assert_contains(err.message, cases[i].error);
    }
}

TEST(hosts_that_claim_one_place_are_refused)
{
    struct slice whole = slice_of("v4-16");
    struct layout layout;
    struct error err;
    const struct bounds wrong[][2] = {{BOUNDS(0, 0, 1), BOUNDS(0, 0, 1)},
                                      {BOUNDS(0, 0, 0), BOUNDS(0, 0, 2)},
                                      {BOUNDS(0, 0, 0), BOUNDS(1, 0, 1)}};
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_int_equal(layout_from_corners(test_arena, &whole.shape, wrong[i], &layout, &err),
                         -1);
        assert_contains(err.message, "worker 1");
    }
}

TEST(a_layout_is_kept_and_a_damaged_one_is_not_believed)
{
    struct slice whole = slice_of("v4-32");
    struct env env = {0};
    env_set(test_arena, &env, "HOME", scratch_folder());
    const char *path = layout_cache_path(test_arena, env, &whole);
    struct layout probed = probe(&whole);
    struct layout read;
    struct error err;
    assert_false(layout_cache_read(test_arena, path, &whole.shape, &read));
    assert_succeeds(layout_cache_write(path, &probed, &err), &err);
    assert_true(layout_cache_read(test_arena, path, &whole.shape, &read));
    assert_memory_equal(read.worker_at, ((int[]){3, 2, 1, 0}), 4 * sizeof(int));

    struct strings damaged = STRINGS("", "slicerun layout 1\n3,2,1", "slicerun layout 1\n0,1,2,2",
                                     "slicerun layout 1\n0,1,2,4", "slicerun layout 2\n0,1,2,3");
    for (size_t i = 0; i < damaged.count; i++) {
        assert_succeeds(file_write(path, damaged.items[i], strlen(damaged.items[i]), &err), &err);
        assert_false(layout_cache_read(test_arena, path, &whole.shape, &read));
    }
}

TEST(numbers_are_read_as_people_type_them)
{
    assert_string_equal(numbers_format(test_arena, numbers(" 7, 0-2 ,1,4 - 5")), "0-2,4-5,7");
    struct strings bad = STRINGS("", ",", "1,", "-1", "1-", "2-1", "1-2-3", "a", "1.5", "4096");
    for (size_t i = 0; i < bad.count; i++) {
        struct numbers list;
        assert_false(numbers_parse(test_arena, bad.items[i], MAX_HOSTS, &list));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_count_opens_that_many_devices_or_is_refused),
        cmocka_unit_test(every_set_of_chips_opens_or_names_some_that_do),
        cmocka_unit_test(every_set_of_workers_opens_or_names_some_that_do),
        cmocka_unit_test(flags_combine_or_say_how_they_disagree),
        cmocka_unit_test(hosts_that_claim_one_place_are_refused),
        cmocka_unit_test(a_layout_is_kept_and_a_damaged_one_is_not_believed),
        cmocka_unit_test(numbers_are_read_as_people_type_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
