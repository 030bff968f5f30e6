#include "support.h"

#include "base/file.h"
#include "wire/wire.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static struct frame frame_of(const void *bytes, size_t size)
{
    return (struct frame){.next = copy_exactly(bytes, size), .left = size};
}

/* Two versions of slicerun must agree on these bytes. */
TEST(the_encoding_is_fixed)
{
    SCOPED_BUF out = {0};
    size_t start = wire_begin(&out, 200);
    wire_put_u32(&out, 0x01020304);
    wire_put_u64(&out, UINT64_C(0x1112131415161718));
    wire_put_string(&out, "z");
    wire_end(&out, start);
    static const char EXPECTED[] =
        "\x12\0\0\0\xC8\4\3\2\1\x18\x17\x16\x15\x14\x13\x12\x11\2\0\0\0z";
    assert_int_equal(out.size, sizeof EXPECTED);
    assert_memory_equal(out.data, EXPECTED, sizeof EXPECTED);
}

TEST(random_frames_survive_a_round_trip)
{
    enum { FRAMES = 500, LONGEST = 300 };
    SCOPED_BUF out = {0};
    struct rng writing = {2};
    struct rng reading = writing;
    for (int i = 0; i < FRAMES; i++) {
        size_t start = wire_begin(&out, i % 256);
        wire_put_u64(&out, rng_next(&writing));
        size_t size = rng_below(&writing, LONGEST);
        wire_put_bytes(&out, rng_bytes(&writing, size), size);
        wire_put_string(&out, arena_printf(test_arena, "%.*d", i % 5, 0));
        wire_end(&out, start);
    }
    size_t used = 0;
    for (int i = 0; i < FRAMES; i++) {
        struct frame frame;
        assert_int_equal(wire_parse(out.data + used, out.size - used, 1000, &frame), WIRE_FRAME);
        used += WIRE_HEADER_SIZE + frame.left;
        assert_int_equal(frame.type, i % 256);
        assert_int_equal(frame_u64(&frame), rng_next(&reading));
        size_t size;
        const char *bytes = frame_bytes(&frame, &size);
        assert_int_equal(size, rng_below(&reading, LONGEST));
        assert_memory_equal(bytes, rng_bytes(&reading, size), size);
        assert_int_equal(strlen(frame_string(&frame)), i % 5);
        assert_false(frame.malformed);
        assert_int_equal(frame.left, 0);
    }
    assert_int_equal(used, out.size);
}

TEST(a_frame_is_incomplete_until_its_last_byte_and_oversized_from_its_header)
{
    static const char BYTES[] = "\3\0\0\0\1xyz";
    struct frame frame;
    for (size_t size = 0; size < 8; size++)
        assert_int_equal(wire_parse(copy_exactly(BYTES, size), size, 3, &frame), WIRE_INCOMPLETE);
    assert_int_equal(wire_parse(BYTES, 8, 3, &frame), WIRE_FRAME);
    assert_int_equal(wire_parse(BYTES, WIRE_HEADER_SIZE, 2, &frame), WIRE_OVERSIZED);
}

TEST(a_string_has_exactly_one_nul_at_its_end)
{
    struct frame frames[] = {frame_of("\0\0\0\0", 4), frame_of("\2\0\0\0xy", 6),
                             frame_of("\3\0\0\0x\0\0", 7), frame_of("\3\0\0\0x\0", 6)};
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        assert_string_equal(frame_string(&frames[i]), "");
        assert_true(frames[i].malformed);
    }
}

TEST(a_count_must_fit_in_what_is_left)
{
    struct frame frame = frame_of("\2\0\0\0wxyz", 8);
    assert_int_equal(frame_count(&frame, 2), 2);
    frame = frame_of("\2\0\0\0wxyz", 8);
    assert_int_equal(frame_count(&frame, 3), 0);
    assert_int_equal(frame_u32(&frame), 0);
    assert_true(frame.malformed);
}

static void read_random_field(struct rng *rng, struct frame *frame)
{
    size_t before = frame->left;
    size_t size;
    switch (rng_below(rng, 4)) {
    case 0:
        frame_u64(frame);
        break;
    case 1: {
        const char *bytes = frame_bytes(frame, &size);
        copy_exactly(bytes, size);
        assert_true(frame->malformed ? size == 0 : size + 4 == before - frame->left);
        break;
    }
    case 2:
        size = strlen(frame_string(frame));
        assert_true(frame->malformed ? size == 0 : size + 5 == before - frame->left);
        break;
    default:
        size = frame_count(frame, 2);
        assert_true(size * 2 <= frame->left);
    }
}

TEST(the_decoder_stays_within_random_input)
{
    struct rng rng = {3};
    int frames = 0;
    for (int round = 0; round < 50000; round++) {
        size_t size = rng_below(&rng, 48);
        char *bytes = rng_bytes(&rng, size);
        /* Mostly zeros and small numbers, or hardly any size field would be plausible. */
        for (size_t i = 0; i < size; i++)
            bytes[i] =
                (char)(rng_below(&rng, 4) ? 0 : (unsigned char)bytes[i] >> rng_below(&rng, 8));
        struct frame frame;
        if (wire_parse(bytes, size, 40, &frame) != WIRE_FRAME)
            continue;
        frames += frame.left > 0;
        const char *end = frame.next + frame.left;
        assert_true(end <= bytes + size);
        for (int field = 0; field < 6; field++) {
            read_random_field(&rng, &frame);
            assert_ptr_equal(frame.next + frame.left, end);
        }
    }
    assert_true(frames > 1000);
}

TEST(blocking_calls_report_a_lost_peer_without_a_signal)
{
    int ends[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    static const char BYTES[] = "\0\0\0\0\6\4\0\0\0\7*\0\0\0\4\0\0\0\7cut";
    assert_int_equal(wire_send(ends[0], BYTES, sizeof BYTES - 1), 0);
    fd_close(&ends[0]);

    SCOPED_BUF storage = {0};
    struct frame frame;
    assert_int_equal(wire_receive(ends[1], &storage, &frame), 0);
    assert_int_equal(frame.type, 6);
    assert_int_equal(wire_receive(ends[1], &storage, &frame), 0);
    assert_int_equal(frame_u32(&frame), '*');
    assert_int_equal(wire_receive(ends[1], &storage, &frame), -1);
    assert_int_equal(errno, ECONNRESET);
    assert_int_equal(wire_send(ends[1], "x", 1), -1);
    assert_int_equal(errno, EPIPE);
    fd_close(&ends[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_encoding_is_fixed),
        cmocka_unit_test(random_frames_survive_a_round_trip),
        cmocka_unit_test(a_frame_is_incomplete_until_its_last_byte_and_oversized_from_its_header),
        cmocka_unit_test(a_string_has_exactly_one_nul_at_its_end),
        cmocka_unit_test(a_count_must_fit_in_what_is_left),
        cmocka_unit_test(the_decoder_stays_within_random_input),
        cmocka_unit_test(blocking_calls_report_a_lost_peer_without_a_signal),
    };
    return cmocka_run_group_tests_name("wire", tests, NULL, NULL);
}
