/* Fuzzes the decoders of the agent protocol. tests/agent/test_protocol.py fuzzes their callers. */
#include "support.h"

#include "job/handover.h"
#include "wire/lists.h"

#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 200, MUTANTS = 100, LONGEST_TEXT = 12, LONGEST_LIST = 4 };

struct codec {
    void (*invent)(struct rng *rng, struct buf *out);
    /* Decodes, and writes what it read. Returns whether the frame was accepted. */
    bool (*repeat)(struct arena *arena, struct frame *frame, struct buf *out);
};

static const char *some_text(struct rng *rng)
{
    size_t size = rng_below(rng, LONGEST_TEXT);
    return arena_strndup(test_arena, rng_bytes(rng, size), size);
}

static const char *some_name(struct rng *rng)
{
    return arena_printf(test_arena, "n%zu", rng_below(rng, 8));
}

static const char *maybe_name(struct rng *rng)
{
    return rng_below(rng, 3) ? some_name(rng) : NULL;
}

static struct strings some_strings(struct rng *rng, size_t least)
{
    struct strings list = {0};
    for (size_t left = least + rng_below(rng, LONGEST_LIST); left > 0; left--)
        strings_push(test_arena, &list, some_text(rng));
    return list;
}

static struct env some_env(struct rng *rng)
{
    struct env env = {0};
    for (size_t left = rng_below(rng, LONGEST_LIST); left > 0; left--) {
        const char *name = some_name(rng);
        env_set(test_arena, &env, name, rng_below(rng, 3) ? some_text(rng) : NULL);
    }
    return env;
}

static struct survey_request some_request(struct rng *rng)
{
    struct survey_request request = {.kind = (enum program_kind)rng_below(rng, 3)};
    request.folders = some_strings(rng, 0);
    request.pythons = some_strings(rng, 0);
    request.program = maybe_name(rng);
    request.packages = some_strings(rng, 0);
    request.wants_type = rng_below(rng, 2);
    request.awaits_chips = rng_below(rng, 2);
    request.claim = rng_next(rng);
    return request;
}

static void invent_lists(struct rng *rng, struct buf *out)
{
    wire_put_strings(out, some_strings(rng, 0));
    struct env first = some_env(rng);
    struct env second = {0};
    env_apply(test_arena, &second, first);
    env_apply(test_arena, &second, some_env(rng));
    wire_put_env(out, first, (struct env){0});
    wire_put_env(out, second, first);
}

static bool repeat_lists(struct arena *arena, struct frame *frame, struct buf *out)
{
    wire_put_strings(out, frame_strings(arena, frame));
    struct env first = frame_env(arena, frame, (struct env){0});
    wire_put_env(out, first, (struct env){0});
    wire_put_env(out, frame_env(arena, frame, first), first);
    return !frame->malformed;
}

static void invent_request(struct rng *rng, struct buf *out)
{
    struct survey_request request = some_request(rng);
    wire_put_fields(out, SURVEY_REQUEST_FIELDS, &request);
}

static bool repeat_request(struct arena *arena, struct frame *frame, struct buf *out)
{
    struct survey_request request;
    frame_fields(arena, frame, SURVEY_REQUEST_FIELDS, &request);
    if (frame->malformed)
        return false;
    assert_in_range(request.kind, PROGRAM_SCRIPT, PROGRAM_EXECUTABLE);
    wire_put_fields(out, SURVEY_REQUEST_FIELDS, &request);
    return true;
}

static void invent_survey(struct rng *rng, struct buf *out)
{
    struct survey survey = {0};
    struct traits *traits = &survey.script.traits;
    bool *flags[] = {&survey.has_failed,        &traits->imports_torch,
                     &traits->needs_ranks,      &survey.is_claimed_elsewhere,
                     &traits->is_surely_torch,  &traits->is_surely_per_host,
                     &traits->finds_any_device, &traits->imports_torch_xla};
    const char **texts[] = {&survey.setup.folder,   &survey.python,
                            &survey.boot,           &survey.address,
                            &survey.port,           &survey.boot_id,
                            &traits->uses_spmd,     &survey.accelerator_type,
                            &traits->spawns,        &traits->needs_cuda,
                            &traits->uses_fsdp_v2,  &traits->needs_gpu,
                            &traits->asks_for_cuda, &traits->spawns_for_gpus};
    error_set(&survey.problem, "%s", some_text(rng));
    error_hint(&survey.problem, "%s", some_text(rng));
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        *flags[i] = rng_below(rng, 2);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = maybe_name(rng);
    traits->frameworks = (unsigned)rng_below(rng, 8);
    survey.variables = some_env(rng);
    survey.packages = some_strings(rng, 0);
    survey.stale_variables = some_strings(rng, 0);
    survey.script.hash = rng_next(rng);
    survey_put(out, &survey);
}

static bool repeat_survey(struct arena *arena, struct frame *frame, struct buf *out)
{
    struct survey survey = {0};
    survey_take(arena, frame, &survey);
    survey_put(out, &survey);
    return !frame->malformed;
}

static void put_orders_payload(struct buf *out, const struct orders *orders)
{
    orders_put(out, orders);
    buf_drop_front(out, WIRE_HEADER_SIZE);
}

static void invent_orders(struct rng *rng, struct buf *out)
{
    struct orders orders = {.survey = some_request(rng)};
    struct plan *plan = &orders.plan;
    orders.record.id = maybe_name(rng);
    orders.spec.words = some_strings(rng, 0);
    orders.record.target = maybe_name(rng);
    orders.spec.log_dir = maybe_name(rng);
    orders.known_hosts = some_text(rng);
    orders.spec.tpu_use_sudo = rng_below(rng, 2);
    int *numbers[] = {&orders.spec.grace_ms, &orders.spec.preemption_grace_ms,
                      &orders.spec.max_restarts, &orders.spec.host_timeout_ms};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *numbers[i] = (int)rng_below(rng, 100000);

    plan->hosts = some_strings(rng, 1);
    plan->runs_python = rng_below(rng, 2);
    plan->count = plan->hosts.count + rng_below(rng, LONGEST_LIST);
    plan->processes = arena_array(test_arena, plan->count, sizeof *plan->processes);
    for (size_t i = 0; i < plan->count; i++) {
        plan->processes[i].host = (int)(i * plan->hosts.count / plan->count);
        plan->processes[i].local_rank = (int)i;
        plan->processes[i].argv = some_strings(rng, 2);
        plan->processes[i].edits = some_env(rng);
    }
    numbers_push(test_arena, &orders.spec.shown_ranks, (int)rng_below(rng, 8));
    orders.peer_count = plan->hosts.count;
    orders.peers = arena_array(test_arena, plan->hosts.count, sizeof *orders.peers);
    for (size_t i = 0; i < plan->hosts.count; i++) {
        orders.peers[i].worker = (int)rng_below(rng, MAX_HOSTS);
        orders.peers[i].login.destination = maybe_name(rng);
        orders.peers[i].login.options = some_strings(rng, 0);
    }
    put_orders_payload(out, &orders);
}

static bool repeat_orders(struct arena *arena, struct frame *frame, struct buf *out)
{
    struct orders orders;
    if (!orders_take(arena, frame, &orders))
        return false;
    /* What attempt_run relies on: each host's processes are together, and have a program. */
    for (size_t i = 0; i < orders.plan.count; i++) {
        const struct planned_process *process = &orders.plan.processes[i];
        assert_in_range(process->host, i ? process[-1].host : 0, orders.plan.hosts.count - 1);
        assert_true(process->argv.count > (orders.plan.runs_python ? 1 : 0));
    }
    put_orders_payload(out, &orders);
    return true;
}

/* The frame lies in memory of exactly its size, so that the sanitizer sees a read past it. */
static bool repeat(const struct codec *codec, const char *bytes, size_t size, struct buf *out)
{
    SCOPED_ARENA arena = {0};
    char *copy = memcpy(or_abort(malloc(size ? size : 1)), bytes, size);
    struct frame frame = {.type = 1, .next = copy, .left = size};
    bool is_accepted = codec->repeat(&arena, &frame, out);
    free(copy);
    return is_accepted;
}

static void assert_round_trip(const struct codec *codec, const struct buf *bytes)
{
    SCOPED_BUF again = {0};
    assert_true(repeat(codec, bytes->data, bytes->size, &again));
    assert_int_equal(again.size, bytes->size);
    assert_memory_equal(again.data, bytes->data, bytes->size);
}

static void mutate(struct rng *rng, struct buf *bytes)
{
    static const uint32_t EDGES[] = {0, 1, 2, 3, 0x7fffffff, 0x80000000, 0xfffffffb, 0xffffffff};
    size_t at = rng_below(rng, bytes->size);
    size_t room = bytes->size - at;
    size_t from = rng_below(rng, at + 1);
    switch (rng_below(rng, 4)) {
    case 0:
        bytes->data[at] = (char)rng_next(rng);
        break;
    case 1:
        bytes->data[at] = (char)(bytes->data[at] + (rng_below(rng, 2) ? 1 : -1));
        break;
    case 2:
        memcpy(bytes->data + at, &EDGES[rng_below(rng, COUNT_OF(EDGES))], room < 4 ? room : 4);
        break;
    default:
        memmove(bytes->data + at, bytes->data + from, rng_below(rng, room));
    }
}

static void fuzz(const struct codec *codec)
{
    struct rng rng = {1};
    int accepted = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        SCOPED_BUF valid = {0};
        codec->invent(&rng, &valid);
        assert_round_trip(codec, &valid);
        for (int i = 0; i < MUTANTS; i++) {
            SCOPED_BUF mutant = {0};
            SCOPED_BUF understood = {0};
            assert_false(repeat(codec, valid.data, rng_below(&rng, valid.size), &understood));
            buf_truncate(&understood, 0);
            buf_append(&mutant, valid.data, valid.size);
            for (size_t left = 1 + rng_below(&rng, 3); left > 0; left--)
                mutate(&rng, &mutant);
            if (repeat(codec, mutant.data, mutant.size, &understood)) {
                assert_round_trip(codec, &understood);
                accepted++;
            }
        }
    }
    /* Mutants that all fail, or all pass, would show nothing. */
    assert_in_range(accepted, SAMPLES * MUTANTS / 20, SAMPLES * MUTANTS * 19 / 20);
}

TEST(lists)
{
    fuzz(&(struct codec){invent_lists, repeat_lists});
}

TEST(a_value_that_repeats_travels_once)
{
    const char *addresses = arena_printf(test_arena, "%5000s", "");
    struct env first = ENV("RANK=0", "EMPTY=", "GONE=");
    struct env second = ENV("RANK=1", "EMPTY=", "GONE=");
    env_set(test_arena, &first, "PEERS", addresses);
    env_set(test_arena, &second, "PEERS", arena_strdup(test_arena, addresses));
    env_set(test_arena, &second, "GONE", NULL);
    SCOPED_BUF out = {0};
    wire_put_env(&out, second, first);
    assert_in_range(out.size, 1, 100);

    struct frame frame = {.next = out.data, .left = out.size};
    struct strings arrived = env_to_strings(test_arena, frame_env(test_arena, &frame, first));
    assert_string_equal(strings_join(test_arena, arrived, ","),
                        arena_printf(test_arena, "RANK=1,EMPTY=,PEERS=%s", addresses));
}

TEST(survey_requests)
{
    fuzz(&(struct codec){invent_request, repeat_request});
}

TEST(surveys)
{
    fuzz(&(struct codec){invent_survey, repeat_survey});
}

TEST(orders)
{
    fuzz(&(struct codec){invent_orders, repeat_orders});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists),           cmocka_unit_test(a_value_that_repeats_travels_once),
        cmocka_unit_test(survey_requests), cmocka_unit_test(surveys),
        cmocka_unit_test(orders),
    };
    return cmocka_run_group_tests_name("protocol", tests, NULL, NULL);
}
