/* Models from sizes, configs and tensor headers, and damaged files from a fixed seed. */
#include "support.h"

#include "estimate/model/readers.h"
#include "estimate/model/source.h"

#include <string.h>

enum { ROUNDS = 6000 };

#define PICK(rng, choices) ((choices)[rng_below(rng, COUNT_OF(choices))])

static const char *const CONFIGS[] = {
    "{\"model_type\":\"llama\",\"architectures\":[\"LLaMAForCausalLM\"],\"hidden_size\":64,"
    "\"num_attention_heads\":4,\"num_key_value_heads\":2,\"head_dim\":8,\"vocab_size\":100,"
    "\"intermediate_size\":96,\"num_hidden_layers\":3,\"torch_dtype\":\"torch.float16\"}",
    "{\"model_type\":\"qwen2_moe\",\"num_experts\":4,\"mlp_only_layers\":[0,2],"
    "\"decoder_sparse_step\":2,\"moe_intermediate_size\":8,\"num_hidden_layers\":5}",
    "{\"model_type\":\"gemma3\",\"text_config\":{\"hidden_size\":32,\"dtype\":\"bfloat16\"},"
    "\"vision_config\":{\"patch_size\":14,\"image_size\":28,\"num_channels\":3}}",
    "{\"n_embd\":48,\"n_head\":4,\"n_inner\":null,\"n_layer\":2,\"attn_pdrop\":0.25}",
    "{\"architectures\":[\"BertForTokenClassification\"],\"id2label\":{\"0\":\"a\"},"
    "\"type_vocab_size\":2,\"hidden_size\":24,\"max_position_embeddings\":9}",
    "{\"model_type\":\"t5\",\"feed_forward_proj\":\"gated-gelu\",\"d_kv\":8,\"num_heads\":3,"
    "\"num_layers\":2,\"num_decoder_layers\":1,\"tie_word_embeddings\":false}",
    "{\"model_type\":\"other\",\"d_model\":4,\"n_layers\":2,\"n_heads\":2,\"vocab_size\":10}",
};

static const char HEADER[] =
    "{\"__metadata__\":{\"format\":\"pt\"},"
    "\"wte.weight\":{\"dtype\":\"BF16\",\"shape\":[10,4],\"data_offsets\":[0,80]},"
    "\"h.0.fc.weight\":{\"dtype\":\"F32\",\"shape\":[4,4],\"data_offsets\":[80,144]},"
    "\"h.0.fc.bias\":{\"dtype\":\"F32\",\"shape\":[4],\"data_offsets\":[144,160]},"
    "\"h.1.fc.weight\":{\"dtype\":\"F32\",\"shape\":[4,4],\"data_offsets\":[160,224]},"
    "\"empty\":{\"dtype\":\"F32\",\"shape\":[0,7],\"data_offsets\":[224,224]},"
    "\"position_ids\":{\"dtype\":\"I64\",\"shape\":[1,2],\"data_offsets\":[224,240]}}  ";
enum { DATA_SIZE = 240 };

static const char INDEX[] = "{\"metadata\":{\"total_size\":240},\"weight_map\":"
                            "{\"a\":\"one.safetensors\",\"b\":\"sub/two.safetensors\"}}";

static int describe(struct arena *arena, const char *text, struct model *model, struct error *err)
{
    *model = (struct model){0};
    SCOPED_BUF bytes = {0};
    buf_puts(&bytes, text);
    SCOPED_DOCUMENT config = document_from_file(&bytes, err);
    return config ? model_from_config(arena, config, model, err) : -1;
}

static struct model described(const char *text)
{
    struct model model;
    struct error err;
    assert_succeeds(describe(test_arena, text, &model, &err), &err);
    return model;
}

static void put_header(struct buf *file, const char *header)
{
    for (int i = 0; i < SAFETENSORS_PREFIX; i++)
        buf_putc(file, (char)(strlen(header) >> (8 * i)));
    buf_puts(file, header);
}

static int count_header(struct arena *arena, const struct buf *start, int64_t file_size,
                        struct model *model, struct error *err)
{
    struct buf exact = {.data = copy_exactly(start->data, start->size), .size = start->size};
    struct tensors tensors = {0};
    int result = safetensors_read(arena, &exact, file_size, &tensors, err);
    if (result < 0 || safetensors_check_names(tensors, NULL, err) < 0)
        return -1;
    return model_from_tensors(arena, tensors, model, err);
}

TEST(a_config_gives_the_shape)
{
    struct model llama = described(CONFIGS[0]);
    assert_int_equal(llama.family, FAMILY_LLAMA);
    assert_string_equal(llama.dtype, "float16");
    assert_int_equal(llama.shape.kv_heads, 2);
    assert_int_equal(llama.shape.head_size, 8);
    assert_true(llama.is_exact && llama.shape.is_gated && !llama.shape.is_tied);

    assert_int_equal(described(CONFIGS[1]).shape.expert_layers, 2);
    assert_string_equal(described(CONFIGS[2]).dtype, "bfloat16");
    assert_int_equal(described(CONFIGS[3]).shape.intermediate, 4 * 48);
    assert_true(described(CONFIGS[3]).shape.attention_dropout == 0.25);
    assert_int_equal(described(CONFIGS[4]).head, HEAD_TOKEN);
    assert_int_equal(described(CONFIGS[4]).shape.labels, 1);

    struct model t5 = described(CONFIGS[5]);
    assert_string_equal(t5.shape.activation, "gelu_new");
    assert_int_equal(t5.shape.encoder_layers, 2);
    assert_int_equal(t5.shape.decoder_layers, 1);
    assert_int_equal(described(CONFIGS[6]).parameters, 0);
}

TEST(a_size_takes_the_shape_of_the_nearest_llama)
{
    static const struct {
        const char *text;
        int64_t parameters, hidden, layers;
    } CASES[] = {{"7B", 7000000000, 4096, 32},
                 {"13b", 13000000000, 5120, 40},
                 {"6738415616", 6738415616, 4096, 32},
                 {"0.35 B", 350000000, 1152, 18},
                 {"1.1K", 1100, 64, 1}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct model model;
        struct error err;
        struct model_request request = {.name = CASES[i].text, .avoids_network = true};
        assert_succeeds(model_resolve(test_arena, &request, &model, &err), &err);
        assert_int_equal(model.parameters, CASES[i].parameters);
        assert_true(model.is_shape_assumed && !model.is_exact);
        assert_contains(model.notes.items[0], "was assumed");
        assert_int_equal(model.shape.hidden, CASES[i].hidden);
        assert_int_equal(model.shape.decoder_layers, CASES[i].layers);
    }
    static const char *const OTHERS[] = {"", "B", ".", "7.B", "7BB", "-7B", "8x7B", "1e9", "7G"};
    for (size_t i = 0; i < COUNT_OF(OTHERS); i++)
        assert_false(model_is_size(OTHERS[i]));
}

TEST(headers_give_layers_and_leave_buffers_out)
{
    SCOPED_BUF file = {0};
    put_header(&file, HEADER);
    struct model model = {0};
    struct error err;
    assert_succeeds(count_header(test_arena, &file, (int64_t)file.size + DATA_SIZE, &model, &err),
                    &err);
    assert_int_equal(model.parameters, 40 + 20 + 16);
    assert_int_equal(model.largest_layer, 40);
    assert_int_equal(model.layer_parameters, 20);
    assert_int_equal(model.shape.decoder_layers, 2);
    assert_int_equal(model.shape.hidden, 4);
    assert_int_equal(model.shape.vocabulary, 10);
    assert_string_equal(model.dtype, "bfloat16");
}

TEST(a_launch_finds_only_what_is_cached)
{
    const char *home = scratch_folder();
    scratch_write(home, "hub/models--a--b/refs/main", "c0ffee");
    scratch_write(home, "hub/models--a--b/snapshots/c0ffee/config.json", CONFIGS[0]);
    struct model_request request = {
        .name = "a/b",
        .env = ENV(arena_printf(test_arena, "HF_HOME=%s", home), "HF_ENDPOINT=none://"),
        .avoids_network = true};
    struct model model;
    struct error err;
    assert_succeeds(model_resolve(test_arena, &request, &model, &err), &err);
    assert_int_equal(model.shape.hidden, 64);
    request.name = "a/c";
    assert_int_equal(model_resolve(test_arena, &request, &model, &err), -1);
    assert_contains(err.message, "is not in the Hub's cache");
}

/* Most changes swap one value for another, so that the text often stays JSON. */
static const char *damage(struct arena *arena, struct rng *rng, const char *text)
{
    static const char *const VALUES[] = {
        "0",    "1",    "-1",   "7",      "100000",   "1073741824", "9223372036854775807",
        "1e99", "NaN",  "null", "true",   "[]",       "{}",         "99999999999999999999999",
        "\"\"", "[[]]", "0.5",  "\"U8\"", "\"../x\"", "\"\\u001b\""};
    static const char *const PIECES[] = {"", "\"", ",", ":", "{", "]", ".0.", "\\", "\xff", "9"};
    do {
        size_t at = rng_below(rng, strlen(text) + 1);
        size_t cut = rng_below(rng, 3);
        const char *piece = PICK(rng, PIECES);
        if (rng_below(rng, 4)) {
            at += strcspn(text + at, ":[");
            at += text[at] != '\0';
            cut = strcspn(text + at, ",]}");
            piece = PICK(rng, VALUES);
        }
        text = arena_printf(arena, "%.*s%s%s", (int)at, text, piece,
                            text + at + strnlen(text + at, cut));
    } while (rng_below(rng, 2));
    return text;
}

static void check_printable(const char *text)
{
    assert_true(*text);
    for (; *text; text++)
        assert_in_range(*text, ' ', '~');
}

/* Returns whether the input was accepted. */
static bool check_outcome(int result, const struct model *model, const struct error *err)
{
    if (result < 0) {
        assert_true(error_is_usage(err));
        check_printable(err->message);
        return false;
    }
    for (size_t i = 0; i < model->notes.count; i++)
        check_printable(model->notes.items[i]);
    if (model->family == FAMILY_UNKNOWN && !model->parameters)
        return true;
    const struct model_shape *shape = &model->shape;
    assert_in_range(model->parameters, 1, MODEL_MAX_PARAMETERS);
    assert_in_range(model->largest_layer, 1, model->parameters);
    assert_in_range(model->layer_parameters, 0, model->largest_layer);
    assert_true(shape->encoder_layers + shape->decoder_layers > 0);
    assert_true(shape->hidden > 0 && shape->heads > 0 && shape->head_size > 0);
    return true;
}

TEST(damaged_configs_give_a_sound_model_or_an_error)
{
    struct rng rng = {1};
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_ARENA arena = {0};
        struct model model;
        struct error err;
        int result = describe(&arena, damage(&arena, &rng, PICK(&rng, CONFIGS)), &model, &err);
        accepted += check_outcome(result, &model, &err);
    }
    assert_in_range(accepted, ROUNDS / 20, ROUNDS - ROUNDS / 20);
}

TEST(damaged_headers_give_a_sound_model_or_an_error)
{
    struct rng rng = {2};
    int accepted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_ARENA arena = {0};
        SCOPED_BUF file = {0};
        put_header(&file, damage(&arena, &rng, HEADER));
        int64_t size = rng_below(&rng, 4) ? (int64_t)file.size + DATA_SIZE : SIZE_UNKNOWN;
        if (rng_below(&rng, 8) == 0)
            file.data[rng_below(&rng, 12) % file.size] = (char)rng_next(&rng);
        if (rng_below(&rng, 8) == 0)
            buf_truncate(&file, 1 + rng_below(&rng, file.size));
        struct model model = {0};
        struct error err;
        if (rng_below(&rng, 2) && describe(&arena, PICK(&rng, CONFIGS), &model, &err) < 0)
            fail();
        accepted += check_outcome(count_header(&arena, &file, size, &model, &err), &model, &err);
    }
    assert_in_range(accepted, ROUNDS / 50, ROUNDS - ROUNDS / 20);
}

TEST(a_damaged_index_names_no_file_outside_its_folder)
{
    struct rng rng = {3};
    size_t named = 0;
    for (int round = 0; round < ROUNDS; round++) {
        SCOPED_ARENA arena = {0};
        const char *text = damage(&arena, &rng, INDEX);
        struct error err;
        SCOPED_DOCUMENT index = document_parse(text, strlen(text), &err);
        struct strings files = {0};
        if (!index || safetensors_index_files(&arena, index, &files, &err) < 0)
            continue;
        for (size_t i = 0; i < files.count; i++, named++)
            assert_true(*files.items[i] != '/' && strncmp(files.items[i], "../", 3) != 0);
    }
    assert_true(named > ROUNDS / 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_config_gives_the_shape),
        cmocka_unit_test(a_size_takes_the_shape_of_the_nearest_llama),
        cmocka_unit_test(headers_give_layers_and_leave_buffers_out),
        cmocka_unit_test(a_launch_finds_only_what_is_cached),
        cmocka_unit_test(damaged_configs_give_a_sound_model_or_an_error),
        cmocka_unit_test(damaged_headers_give_a_sound_model_or_an_error),
        cmocka_unit_test(a_damaged_index_names_no_file_outside_its_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
