#include "support.h"

#include "base/text.h"
#include "config/config.h"
#include "config/node.h"
#include "config/rewrite.h"

#include <string.h>

static const char POD[] = "distributed_type: XLA\n"
                          "num_processes: 16\n"
                          "commands:\n"
                          "- 'echo \"at: $PWD\"'\n"
                          "- ls\n"
                          "command_file: set up.sh\n"
                          "debug: true\n"
                          "downcast_bf16: 'yes'\n"
                          "fsdp_config: {fsdp_version: 2, layers: [a, b]}\n"
                          "machine_rank: 3\n"
                          "main_process_ip: 10.0.0.2\n"
                          "main_process_port: 29501\n"
                          "main_training_function: train\n"
                          "mixed_precision: bf16\n"
                          "num_machines: 4\n"
                          "tpu_env: [A=1, ' B=x=y', '']\n"
                          "tpu_name: pod\n"
                          "tpu_use_cluster: true\n"
                          "tpu_use_sudo: true\n"
                          "tpu_vm: [w0, w1]\n"
                          "tpu_zone: us-east5-a\n"
                          "use_cpu: 'no'\n";

static const char OLD[] = "# from 2022\n"
                          "Distributed-Type: &a tpu # caf\xC3\xA9\r\n"
                          "fp16: yes\n"
                          "commands: |\n  ls\n  pwd\n\n"
                          "tpu_name: *a\n"
                          "gpu_ids:\n- 0\n# one more\n- 1\n"
                          "dynamo_backend: eager\n"
                          "dynamo_config: {use_dynamic: 'no'}\n"
                          "deepspeed_config:\n  a: {b: [1.5e-3, '2', null]}\n"
                          "ipex_config:\n  ipex: true\n"
                          "num_processes: '8'";

static struct config parse_bytes(const char *bytes, size_t size)
{
    struct config config;
    struct error err;
    assert_succeeds(config_parse(test_arena, "f", copy_exactly(bytes, size), size, &config, &err),
                    &err);
    return config;
}

static struct config parse(const char *text)
{
    return parse_bytes(text, strlen(text));
}

/* The message, then the hint. */
static const char *refusal_of_bytes(const char *bytes, size_t size)
{
    struct config config;
    struct error err;
    assert_int_equal(config_parse(test_arena, "f", bytes, size, &config, &err), -1);
    assert_true(error_is_usage(&err));
    assert_true(*err.hint);
    return arena_printf(test_arena, "%s\n%s", err.message, err.hint);
}

static const char *refusal(const char *text)
{
    return refusal_of_bytes(text, strlen(text));
}

static void check_pod(struct config config)
{
    assert_int_equal(config.distributed_type, DISTRIBUTED_XLA);
    assert_int_equal(config.num_processes, 16);
    assert_int_equal(config.num_machines, 4);
    assert_int_equal(config.machine_rank, 3);
    assert_int_equal(config.main_process_port, 29501);
    assert_string_equal(config.main_process_ip, "10.0.0.2");
    assert_string_equal(config.main_training_function, "train");
    assert_string_equal(config.mixed_precision, "bf16");
    assert_string_equal(config.tpu_name, "pod");
    assert_string_equal(config.tpu_zone, "us-east5-a");
    assert_string_equal(config.command_file, "set up.sh");
    assert_string_equal(strings_join(test_arena, config.commands, "|"), "echo \"at: $PWD\"|ls");
    assert_string_equal(strings_join(test_arena, config.tpu_env, "|"), "A=1|B=x=y");
    assert_string_equal(strings_join(test_arena, config.tpu_vm, "|"), "w0|w1");
    assert_true(config.debug && config.downcast_bf16);
    assert_true(config.tpu_use_cluster && config.tpu_use_sudo);
    assert_false(config.use_cpu);
    assert_int_equal(config.warnings.count, 0);
}

TEST(every_key_reaches_its_member)
{
    struct config config = parse(POD);
    check_pod(config);
    assert_int_equal(config.distributed_type_line, 1);
    assert_int_equal(config.num_processes_line, 2);
}

TEST(editors_may_save_the_file_in_their_own_way)
{
    check_pod(parse(arena_printf(test_arena, "\xEF\xBB\xBF%s", POD)));
    check_pod(parse(arena_printf(test_arena, "# mine\n---\n%s\n# end\n---\n", POD)));

    SCOPED_BUF crlf = {0};
    SCOPED_BUF little = {0};
    SCOPED_BUF big = {0};
    buf_puts(&little, "\xFF\xFE");
    buf_puts(&big, "\xFE\xFF");
    for (const char *c = POD; *c; c++) {
        if (*c == '\n')
            buf_putc(&crlf, '\r');
        buf_putc(&crlf, *c);
        buf_append(&little, (char[]){*c, 0}, 2);
        buf_append(&big, (char[]){0, *c}, 2);
    }
    check_pod(parse_bytes(crlf.data, crlf.size));
    check_pod(parse_bytes(little.data, little.size));
    check_pod(parse_bytes(big.data, big.size));
}

TEST(json_is_read_in_any_layout)
{
    struct strings texts =
        STRINGS("{\"distributed_type\":\"XLA\",\"num_processes\":8,\"tpu_name\":null}",
                "{\n\t\"distributed_type\":\t\"XLA\",\n\t\"num_processes\": 8\n}\n",
                "{'distributed_type': 'XLA', 'num_processes': 8, 'use_cpu': False,}");
    for (size_t i = 0; i < texts.count; i++) {
        struct config config = parse(texts.items[i]);
        assert_int_equal(config.distributed_type, DISTRIBUTED_XLA);
        assert_int_equal(config.num_processes, 8);
        assert_null(config.tpu_name);
    }
}

TEST(null_and_blank_values_are_missing)
{
    struct config config = parse("distributed_type:\nnum_processes: -1\nmain_process_ip: ''\n"
                                 "main_process_port: null\nmixed_precision: ~\ncommands: NULL\n"
                                 "tpu_env: {}\nnum_machines: ' '\ntpu_name: 'null'\n");
    assert_int_equal(config.distributed_type, DISTRIBUTED_UNSET);
    assert_int_equal(config.num_processes, CONFIG_UNSET);
    assert_int_equal(config.num_machines, CONFIG_UNSET);
    assert_int_equal(config.machine_rank, CONFIG_UNSET);
    assert_int_equal(config.main_process_port, CONFIG_UNSET);
    assert_null(config.main_process_ip);
    assert_null(config.mixed_precision);
    assert_int_equal(config.commands.count + config.tpu_env.count, 0);
    assert_string_equal(config.tpu_name, "null");
}

TEST(distributed_types_in_every_spelling)
{
    static const struct {
        const char *text;
        enum distributed_type type;
        const char *name;
    } CASES[] = {{"'NO'", DISTRIBUTED_NO, "NO"},
                 {"no", DISTRIBUTED_NO, "NO"},
                 {"false", DISTRIBUTED_NO, "NO"},
                 {"TPU", DISTRIBUTED_XLA, "TPU"},
                 {"xla", DISTRIBUTED_XLA, "XLA"},
                 {"Multi_CPU", DISTRIBUTED_MULTI_CPU, "MULTI_CPU"},
                 {"multi-gpu", DISTRIBUTED_MULTI_GPU, "MULTI_GPU"},
                 {"MULTI_XPU", DISTRIBUTED_OTHER, "MULTI_XPU"},
                 {"fsdp", DISTRIBUTED_OTHER, "FSDP"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct config config =
            parse(arena_printf(test_arena, "distributed_type: %s", CASES[i].text));
        assert_int_equal(config.distributed_type, CASES[i].type);
        assert_string_equal(config.distributed_type_name, CASES[i].name);
    }
}

TEST(values_may_be_written_loosely)
{
    assert_int_equal(parse("Num-Processes: ' 8'").num_processes, 8);
    assert_int_equal(parse("num_processes: 8.0").num_processes, 8);
    assert_string_equal(parse("mixed_precision: BF16").mixed_precision, "bf16");
    assert_string_equal(parse("mixed_precision: false").mixed_precision, "no");
    assert_string_equal(parse("commands: ls -l").commands.items[0], "ls -l");
    assert_string_equal(parse("tpu_name: &n a\ntpu_vm: [*n]").tpu_vm.items[0], "a");
}

TEST(old_keys_count_unless_their_successor_is_there)
{
    assert_string_equal(parse("fp16: true").mixed_precision, "fp16");
    assert_string_equal(parse("mixed_precision: bf16\nfp16: true").mixed_precision, "bf16");
    assert_true(parse("tpu_cluster: true").tpu_use_cluster);
    assert_false(parse("tpu_use_cluster: false\ntpu_cluster: true").tpu_use_cluster);
    assert_true(parse("dynamo_backend: 'NO'\nipex_config: {ipex: true}\ndebug: on").debug);
}

TEST(sections_keep_their_line_and_values)
{
    struct config config = parse("gpu_ids: [0, 2]\nfp8_config: {}\nfsdp_config:\n  a: 1\n"
                                 "  b: [x, y]\ndynamo_config: {mode: Default, use_dynamic: no}\n"
                                 "dynamo_backend: inductor");
    assert_string_equal(config.gpu_ids, "0,2");
    assert_int_equal(config.fp8_config.line, 0);
    assert_int_equal(config.fsdp_config.line, 3);
    assert_string_equal(env_get(config.fsdp_config.values, "b"), "x,y");
    struct strings dynamo = env_to_strings(test_arena, config.dynamo_config.values);
    assert_string_equal(strings_join(test_arena, dynamo, " "),
                        "dynamo_mode=default dynamo_use_dynamic=False dynamo_backend=INDUCTOR");
}

TEST(a_precision_of_yes_is_ignored_with_a_warning)
{
    struct config config = parse("debug: false\nmixed_precision: 'yes'\n");
    assert_null(config.mixed_precision);
    assert_int_equal(config.warnings.count, 1);
    assert_contains(config.warnings.items[0], "f:2: mixed_precision 'yes'");
}

TEST(mistakes_are_named_with_their_line)
{
    static const char *const CASES[][2] = {
        {"debug: no\nnum_proceses: 8",
         "f:2: unknown key 'num_proceses'\ndid you mean num_processes?"},
        {"colour: red", "f:1: unknown key 'colour'\nAccelerate has no such key"},
        {"\ndistributed_type: XAL", "f:2: distributed_type must be a known value, not 'XAL'"},
        {"distributed_type: XAL", "did you mean XLA?"},
        {"mixed_precision: bfloat16", "the values are no, bf16, fp16, fp8"},
        {"use_cpu: flase", "did you mean false?"},
        {"num_processes: 0", "f:1: num_processes must be a whole number from 1 to"},
        {"num_processes: 2.5", "not '2.5'"},
        {"num_processes: [8]", "not a list"},
        {"main_process_port: 65536", "from 0 to 65535"},
        {"tpu_name: {a: b}", "f:1: tpu_name must be one value, not a map"},
        {"commands:\n- ls\n- echo a: b", "f:3: an item of commands must be text, not a map"},
        {"tpu_env: [DEBUG]", "f:1: 'DEBUG' in tpu_env is not of the form NAME=value"},
        {"debug: no\nuse_cpu: no\nDEBUG: no", "f:3: debug is set twice, here and on line 1"},
        {"dynamo_config:\n  dynamo_bakend: eager", "f:2: unknown key 'dynamo_bakend' in dynamo_"},
        {"dynamo_config:\n  bakend: eager", "did you mean dynamo_backend?"},
        {"dynamo_backend: indutcor", "did you mean INDUCTOR?"},
        {"fsdp_config: yes", "f:1: fsdp_config must hold `key: value` lines"},
        {"```yaml\ndebug: no\n```", "remove the ``` lines"},
        {"[a]: b", "f:1: a key must be a name"},
        {"region: x\ncompute_environment: AMAZON_SAGEMAKER", "f:2: this config is for Amazon Sage"},
        {"", "f:1: the config is empty"},
        {"# nothing\n---\n", "f:1: the config is empty"},
        {"{}", "f:1: the config is empty"},
        {"- debug: true", "f:1: expected `key: value` lines, but found a list"},
        {"num_processes=8", "but found plain text"},
        {"debug: no\nuse_cpu:\xC2\xA0no\n", "no-break spaces"},
        {"debug: no\n---\ndebug: no", "f:2: a second YAML document"},
        {"debug: no\nuse_cpu: no\n  tpu_name: a", "f:3: not valid YAML or JSON"},
        {"debug: no\ntpu_name: 'a\n\n", "from line 2"},
        {"debug: no\ntpu_name: caf\xE9\n", "f:2: this is binary data, or text in an unknown"},
        {"tpu_name: \"a\\0b\"", "f:1: a value holds a NUL"},
        {"commands: &a [*a]", "f:1: the alias '*a' refers to no earlier value"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_contains(refusal(CASES[i][0]), CASES[i][1]);
    assert_contains(refusal_of_bytes("PK\3\4\0\0", 6), "binary data");
}

static const char *repeat(const char *text, int count)
{
    SCOPED_BUF out = {0};
    while (count-- > 0)
        buf_puts(&out, text);
    return arena_copy_buf(test_arena, &out);
}

static const char *nested(int depth)
{
    return arena_printf(test_arena, "fsdp_config: {a: %s%s}", repeat("[", depth - 2),
                        repeat("]", depth - 2));
}

static const char *listing(const char *item, int count)
{
    return arena_printf(test_arena, "tpu_name: &a x\ntpu_vm: [%s]", repeat(item, count));
}

TEST(limits_hold_exactly)
{
    parse(nested(TREE_MAX_DEPTH));
    assert_contains(refusal(nested(TREE_MAX_DEPTH + 1)), "limit of 32 levels");
    assert_contains(refusal(nested(100000)), "limit of 32 levels");
    assert_int_equal(parse(listing("*a,", TREE_MAX_ALIASES)).tpu_vm.count, TREE_MAX_ALIASES);
    assert_contains(refusal(listing("*a,", TREE_MAX_ALIASES + 1)), "limit of 100 aliases");
    parse(listing("x,", TREE_MAX_NODES - 5));
    assert_contains(refusal(listing("x,", TREE_MAX_NODES - 4)), "limit of 10000 keys and values");
}

TEST(alias_bombs_are_refused)
{
    SCOPED_BUF text = {0};
    buf_puts(&text, "debug: true\nfsdp_config:\n a:\n - &a0 [x]\n");
    for (int i = 1; i < 50; i++)
        buf_printf(&text, " - &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    assert_contains(refusal(buf_text(&text)), "10000 keys and values, once aliases are expanded");
    assert_contains(refusal(arena_printf(test_arena, "tpu_name: &a %s\ntpu_vm: [%s]",
                                         repeat("x", 100000), repeat("*a,", 11))),
                    "bytes of text");
}

static void mutate(struct rng *rng, struct buf *text)
{
    struct strings pieces = STRINGS(": ", "\n", "- ", "[", "]", "{", "}", "'", "\"", "&a ", "*a",
                                    "\n---\n", "\t", "? ", "!!str ", "|", "#", "\\", "\xFF", "~");
    size_t at = rng_below(rng, text->size + 1);
    size_t removed = rng_below(rng, 6);
    const char *rest = arena_strdup(test_arena, text->data + at);
    buf_truncate(text, at);
    buf_puts(text, pieces.items[rng_below(rng, pieces.count)]);
    buf_puts(text, rest + strnlen(rest, removed));
}

/* Updating gives a file that reads as the edited tree, and that a second update leaves alone. */
static void check_update(struct arena *arena, const struct config *old)
{
    SCOPED_BUF text = {0};
    struct node edited = config_modernize(arena, old);
    rewrite_render(old, &edited, &text);
    struct config updated;
    struct error err;
    assert_succeeds(config_parse(arena, "f", text.data, text.size, &updated, &err), &err);
    assert_true(node_equal(&updated.root, &edited));
    assert_int_equal(updated.num_processes, old->num_processes);
    assert_true(text_equal(updated.tpu_name, old->tpu_name));
    assert_string_equal(strings_join(arena, updated.commands, "|"),
                        strings_join(arena, old->commands, "|"));
    edited = config_modernize(arena, &updated);
    assert_int_equal(rewrite_changes(arena, &updated.root, &edited).count, 0);
}

TEST(damaged_files_are_read_or_refused_with_a_line)
{
    struct rng rng = {5};
    int outcomes[2] = {0};
    for (int round = 0; round < 5000; round++) {
        SCOPED_ARENA arena = {0};
        SCOPED_BUF text = {0};
        buf_puts(&text, round % 2 ? POD : OLD);
        for (int i = 0; i <= round % 3; i++)
            mutate(&rng, &text);
        struct config config;
        struct error err;
        bool is_read = config_parse(&arena, "f", copy_exactly(text.data, text.size), text.size,
                                    &config, &err) == 0;
        outcomes[is_read]++;
        if (is_read) {
            assert_true(config.num_processes == CONFIG_UNSET || config.num_processes > 0);
            check_update(&arena, &config);
            continue;
        }
        struct strings parts = strings_split(&arena, err.message, ':');
        int lines = (int)strings_split(&arena, text.data, '\n').count;
        int line;
        assert_true(parts.count >= 3 && text_to_int(parts.items[1], 1, lines + 1, &line));
        assert_true(error_is_usage(&err) && *err.hint);
    }
    assert_true(outcomes[false] > 200 && outcomes[true] > 200);
}

TEST(the_default_path_is_where_accelerate_looks)
{
    assert_string_equal(config_default_path(test_arena, ENV("HOME=/h")),
                        "/h/.cache/huggingface/accelerate/default_config.yaml");
    assert_string_equal(config_default_path(test_arena, ENV("HOME=/h", "XDG_CACHE_HOME=/x")),
                        "/x/huggingface/accelerate/default_config.yaml");
    assert_string_equal(config_default_path(test_arena, ENV("XDG_CACHE_HOME=/x", "HF_HOME=/f")),
                        "/f/accelerate/default_config.yaml");
    assert_string_equal(config_default_path(test_arena, ENV("HOME=/h", "HF_HOME=~/f")),
                        "/h/f/accelerate/default_config.yaml");
    assert_null(config_default_path(test_arena, (struct env){0}));
}

TEST(the_default_file_is_optional)
{
    const char *home = scratch_folder();
    struct env env = ENV(arena_printf(test_arena, "HF_HOME=%s", home));
    struct config config;
    struct error err;
    assert_succeeds(config_load(test_arena, NULL, env, &config, &err), &err);
    assert_null(config.path);
    assert_int_equal(config.num_processes, CONFIG_UNSET);

    const char *path = scratch_write(home, "accelerate/default_config.yaml", POD);
    assert_succeeds(config_load(test_arena, NULL, env, &config, &err), &err);
    assert_string_equal(config.path, path);
    check_pod(config);
}

TEST(a_named_file_must_be_there_and_small)
{
    const char *folder = scratch_folder();
    const char *cases[][2] = {{arena_printf(test_arena, "%s/none", folder), "No such file"},
                              {folder, "is a folder"},
                              {"/dev/zero", "larger than the limit of 256.00K"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config;
        struct error err;
        assert_int_equal(config_load(test_arena, cases[i][0], (struct env){0}, &config, &err), -1);
        assert_contains(err.message, cases[i][0]);
        assert_contains(err.message, cases[i][1]);
        assert_true(error_is_usage(&err) && *err.hint);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_reaches_its_member),
        cmocka_unit_test(editors_may_save_the_file_in_their_own_way),
        cmocka_unit_test(json_is_read_in_any_layout),
        cmocka_unit_test(null_and_blank_values_are_missing),
        cmocka_unit_test(distributed_types_in_every_spelling),
        cmocka_unit_test(values_may_be_written_loosely),
        cmocka_unit_test(old_keys_count_unless_their_successor_is_there),
        cmocka_unit_test(sections_keep_their_line_and_values),
        cmocka_unit_test(a_precision_of_yes_is_ignored_with_a_warning),
        cmocka_unit_test(mistakes_are_named_with_their_line),
        cmocka_unit_test(limits_hold_exactly),
        cmocka_unit_test(alias_bombs_are_refused),
        cmocka_unit_test(damaged_files_are_read_or_refused_with_a_line),
        cmocka_unit_test(the_default_path_is_where_accelerate_looks),
        cmocka_unit_test(the_default_file_is_optional),
        cmocka_unit_test(a_named_file_must_be_there_and_small),
    };
    return cmocka_run_group_tests_name("config", tests, NULL, NULL);
}
