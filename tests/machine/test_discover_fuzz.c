/* Damaged metadata and text files, from a fixed seed. The sanitizers do half of the checking. */
#include "support.h"

#include "base/decode.h"
#include "base/text.h"
#include "machine/describe.h"

#include <string.h>

enum { ROUNDS = 20000 };

#define PICK(rng, choices) ((choices)[rng_below(rng, COUNT_OF(choices))])

static const char *const BOXES[] = {"1,1,1", "2,2,1",   "1,1,2",    "1,2,1",  "2,4,1",
                                    "4x4",   "2,2,1,2", "32,32,32", "32768,1"};
static const char *const TYPES[] = {"v4-16", "v3-8", "v6e-8", "v4-2", "tpu7x-2x2x2", "v5e-1"};
static const char *const LISTS[] = {"a", "a,b", "n:1:10.0.0.2,n:2:10.0.0.3", "a:1,a:2,b:1,b:2"};
static const char *const IDS[] = {"0", "1", "2,3", "0,1,2,3", "31,32"};

/* Most values stay whole, so that a damaged one is reached. */
static const char *damage(struct arena *arena, struct rng *rng, const char *text)
{
    static const char *const PIECES[] = {":", ",",  "'", "\"", "\n",         "\r",
                                         " ", "-1", "x", "0",  "2147483647", "\xff"};
    while (rng_below(rng, 6) == 0) {
        size_t at = rng_below(rng, strlen(text) + 1);
        size_t cut = rng_below(rng, strlen(text + at) + 1);
        text = arena_printf(arena, "%.*s%s%s", (int)at, text, PICK(rng, PIECES), text + at + cut);
    }
    return text;
}

static struct facts random_facts(struct arena *arena, struct rng *rng)
{
    const char *values[] = {PICK(rng, TYPES), PICK(rng, BOXES), PICK(rng, BOXES),
                            PICK(rng, BOXES), PICK(rng, LISTS), PICK(rng, IDS)};
    SCOPED_BUF text = {0};
    for (enum fact_kind kind = 0; kind < COUNT_OF(values); kind++) {
        if (rng_below(rng, 2))
            buf_printf(&text, "%s: '%s'\n", fact_variable(kind), damage(arena, rng, values[kind]));
    }
    struct env parsed = metadata_parse_tpu_env(arena, damage(arena, rng, buf_text(&text)));
    struct strings warnings = {0};
    struct facts facts = facts_from_env(arena, parsed, &warnings);
    for (int kind = 0; kind < FACT_COUNT; kind++)
        facts.of[kind].is_from_metadata = rng_below(rng, 2);
    return facts;
}

static void check_slice(const struct slice *slice)
{
    int hosts = shape_hosts(&slice->shape);
    int per_host = bounds_volume(slice->shape.chips_per_host);
    assert_in_range(hosts, 1, MAX_HOSTS);
    assert_in_range(per_host, 1, slice->shape.generation->max_host_chips);
    assert_true(slice->worker_id >= NO_WORKER && slice->worker_id < hosts);
    assert_true(slice->hosts.count == 0 || slice->hosts.count == (size_t)hosts);
    assert_true(slice->part.chips == 0 || __builtin_popcount(slice->part.chips) == per_host);
    struct error err;
    for (size_t i = 0; i < slice->hosts.count; i++)
        assert_succeeds(slice_check_host_name(slice->hosts.items[i], &err), &err);
}

TEST(any_metadata_gives_a_sound_slice_or_a_message)
{
    struct rng rng = {1};
    int described = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_ARENA arena = {0};
        struct pci_chips chips = {0};
        if (rng_below(&rng, 2)) {
            chips.generation = &GENERATIONS[rng_below(&rng, GENERATION_COUNT)];
            chips.count = 1 << rng_below(&rng, 4);
        }
        struct facts facts = random_facts(&arena, &rng);
        struct slice slice;
        struct error err = {0};
        if (describe_slice(&arena, &facts, chips, &slice, &err) < 0) {
            assert_true(*err.message);
        } else if (slice.shape.generation) {
            struct env env = {0};
            env_set(&arena, &env, "TPU_VISIBLE_CHIPS", damage(&arena, &rng, PICK(&rng, IDS)));
            env_set(&arena, &env, "TPU_PROCESS_BOUNDS", damage(&arena, &rng, PICK(&rng, BOXES)));
            inherited_find_chips(&arena, env, &slice);
            inherited_check_process_bounds(&arena, env, &slice);
            facts = random_facts(&arena, &rng);
            inherited_drop_contradictions(&arena, &facts, &slice);
            check_slice(&slice);
            described++;
        }
    }
    assert_in_range(described, ROUNDS / 20, ROUNDS / 2);
}

TEST(any_bytes_give_plain_text_or_a_refusal)
{
    static const char BYTES[] = "\0\0\0a\r\n\xff\xfe\xd8\xdc\xef\xbb\xbf";
    struct rng rng = {2};
    int decoded = 0;
    for (int round = 0; round < ROUNDS; round++) {
        char input[12];
        size_t size = 1 + rng_below(&rng, sizeof input);
        for (size_t i = 0; i < size; i++)
            input[i] = PICK(&rng, BYTES);
        SCOPED_BUF text = {0};
        if (decode_text(copy_exactly(input, size), size, &text)) {
            assert_int_equal(strcspn(buf_text(&text), "\r"), text.size);
            decoded++;
        }
    }
    assert_in_range(decoded, ROUNDS / 20, ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_metadata_gives_a_sound_slice_or_a_message),
        cmocka_unit_test(any_bytes_give_plain_text_or_a_refusal),
    };
    return cmocka_run_group_tests_name("discover_fuzz", tests, NULL, NULL);
}
