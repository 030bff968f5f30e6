#include "support.h"

#include "library/xla_messages.h"

#include <stdlib.h>
#include <string.h>

#define BYTES(text) text, sizeof(text) - 1

/* The fields of XLA's ShapeProto: an element type, then packed or single sizes. */
#define F32_2X3 "\x10\x0b\x1a\x02\x02\x03"
#define I32_300 "\x10\x04\x18\xac\x02"

static void put_field(struct buf *out, int number, const char *bytes, size_t size)
{
    assert_true(size < 0x80);
    buf_putc(out, (char)(number << 3 | 2));
    buf_putc(out, (char)size);
    buf_append(out, bytes, size);
}

/* A module from this input to a tuple of two arrays. */
static struct buf module_with(const char *input, size_t size)
{
    SCOPED_BUF tuple = {0};
    buf_puts(&tuple, "\x10\x0d");
    put_field(&tuple, 4, BYTES(F32_2X3));
    put_field(&tuple, 4, BYTES(I32_300));
    SCOPED_BUF program = {0};
    put_field(&program, 1, input, size);
    put_field(&program, 2, tuple.data, tuple.size);
    SCOPED_BUF module = {0};
    put_field(&module, 1, BYTES("its name"));
    put_field(&module, 4, program.data, program.size);
    struct buf configured = {0};
    put_field(&configured, 1, module.data, module.size);
    return configured;
}

/* Returns the error's code, or 0 once it has checked that every shape can be used. */
static int read_bytes(const char *bytes, size_t size)
{
    char *exact = copy_exactly(bytes, size);
    struct signature signature = {0};
    slicerun_error *error = xla_read_signature(exact, size, &signature);
    for (size_t i = 0; !error && i < signature.inputs + signature.outputs; i++) {
        assert_null(shapes_check(&signature.shapes[i]));
        assert_contains(shapes_text(&signature.shapes[i]).text, ">");
    }
    int code = error ? (int)slicerun_error_code(error) : 0;
    slicerun_error_destroy(error);
    free(signature.shapes);
    return code;
}

static int read_with_input(const char *input, size_t size)
{
    SCOPED_BUF module = module_with(input, size);
    return read_bytes(module.data, module.size);
}

TEST(inputs_and_the_elements_of_a_tuple_are_read)
{
    SCOPED_BUF module = module_with(BYTES("\x10\x01"));
    struct signature signature = {0};
    assert_null(xla_read_signature(module.data, module.size, &signature));
    assert_int_equal(signature.inputs, 1);
    assert_int_equal(signature.outputs, 2);
    assert_string_equal(shapes_text(&signature.shapes[0]).text, "tensor<i1>");
    assert_string_equal(shapes_text(&signature.shapes[1]).text, "tensor<2x3xf32>");
    assert_string_equal(shapes_text(&signature.shapes[2]).text, "tensor<300xi32>");
    free(signature.shapes);
}

TEST(a_dynamic_axis_or_a_foreign_type_is_refused)
{
    assert_int_equal(read_with_input(BYTES(F32_2X3 "\x32\x02\x00\x00")), 0);
    assert_int_equal(read_with_input(BYTES(F32_2X3 "\x32\x02\x00\x01")), SLICERUN_INVALID_ARGUMENT);
    assert_int_equal(read_with_input(BYTES(F32_2X3 "\x30\x01")), SLICERUN_INVALID_ARGUMENT);
    assert_int_equal(read_with_input(BYTES("\x10\x11")), SLICERUN_UNSUPPORTED);
}

TEST(a_truncated_module_is_refused)
{
    SCOPED_BUF module = module_with(BYTES(F32_2X3));
    for (size_t size = 1; size < module.size; size++)
        assert_int_equal(read_bytes(module.data, size), SLICERUN_UNSUPPORTED);
}

TEST(damaged_modules_give_valid_shapes_or_an_error)
{
    struct rng rng = {7};
    int accepted = 0;
    enum { ROUNDS = 50000 };
    for (int round = 0; round < ROUNDS; round++) {
        char input[64] = F32_2X3;
        size_t size = strlen(input) + rng_below(&rng, 2) * rng_below(&rng, 50);
        for (size_t i = strlen(input); i < size; i++)
            input[i] = (char)(rng_below(&rng, 3) ? rng_next(&rng) : 0x18); /* often another axis */
        SCOPED_BUF module = module_with(input, size);
        for (size_t left = rng_below(&rng, 4); left > 0; left--)
            module.data[rng_below(&rng, module.size)] = (char)rng_next(&rng);
        accepted += read_bytes(module.data, module.size) == 0;
    }
    assert_in_range(accepted, ROUNDS / 10, ROUNDS * 9 / 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inputs_and_the_elements_of_a_tuple_are_read),
        cmocka_unit_test(a_dynamic_axis_or_a_foreign_type_is_refused),
        cmocka_unit_test(a_truncated_module_is_refused),
        cmocka_unit_test(damaged_modules_give_valid_shapes_or_an_error),
    };
    return cmocka_run_group_tests_name("xla_messages", tests, NULL, NULL);
}
