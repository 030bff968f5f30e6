#include "support.h"

#include "base/file.h"
#include "base/hash.h"
#include "io/channel.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { ORDINARY = 1, UNKNOWN, SHORT, LAST };

/* A channel that reads what the test, or its own writing side, puts into a pipe. */
struct peer {
    struct channel channel;
    int frames;
    uint64_t hash;
    int ends;
    bool was_garbled;
};

static bool on_frame(void *context, struct frame *frame)
{
    struct peer *peer = context;
    peer->frames++;
    peer->hash = hash_bytes(peer->hash, frame->next, frame->left);
    if (frame->type == SHORT)
        frame_u64(frame);
    if (frame->type == LAST)
        channel_close(&peer->channel);
    return frame->type != UNKNOWN;
}

static void on_end(void *context, bool is_garbled)
{
    struct peer *peer = context;
    peer->ends++;
    peer->was_garbled = is_garbled;
}

static void peer_open(struct peer *peer, const char *marker, int read_fd, int write_fd)
{
    *peer = (struct peer){
        .channel = {.context = peer, .on_frame = on_frame, .on_end = on_end, .marker = marker},
        .hash = HASH_START};
    channel_open(&peer->channel, read_fd, write_fd);
}

struct feeder {
    const char *bytes;
    size_t left;
    size_t step;
    int fd;
    struct watch *timer;
};

static void feed(void *context)
{
    struct feeder *feeder = context;
    size_t size = feeder->left < feeder->step ? feeder->left : feeder->step;
    bool has_failed = fd_write_all(feeder->fd, feeder->bytes, size) < 0;
    feeder->bytes += size;
    feeder->left -= size;
    if (has_failed || feeder->left == 0) {
        watch_stop(&feeder->timer);
        fd_close(&feeder->fd);
    }
}

/* Feeds the bytes, `step` in each turn of the loop, and runs until the channel has closed. */
static void receive(struct peer *peer, const char *marker, const char *bytes, size_t size,
                    size_t step)
{
    signal(SIGPIPE, SIG_IGN);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    peer_open(peer, marker, ends[0], open("/dev/null", O_WRONLY));
    struct feeder feeder = {.bytes = bytes, .left = size, .step = step, .fd = ends[1]};
    feeder.timer = watch_timer(1, feed, &feeder);
    loop_run();
}

TEST(frames_follow_the_marker_however_the_input_is_cut)
{
    static const char INPUT[] = "Welcome! <<<go>\2\0\0\0\1hi\0\0\0\0\1\1\0\0\0\1!";
    for (size_t step = 1; step < sizeof INPUT; step++) {
        struct peer peer;
        receive(&peer, "<<go>", INPUT, sizeof INPUT - 1, step);
        assert_string_equal(buf_text(&peer.channel.preamble), "Welcome! <");
        assert_int_equal(peer.frames, 3);
        assert_int_equal(peer.hash, hash_bytes(HASH_START, "hi!", 3));
        assert_int_equal(peer.ends, 1);
        assert_false(peer.was_garbled);
        channel_free(&peer.channel);
    }
}

TEST(nonsense_ends_the_channel_at_once)
{
    static const struct {
        char bytes[10];
        int frames;
    } CASES[] = {{{0, 0, 0, 0, UNKNOWN, 0, 0, 0, 0, ORDINARY}, 1},
                 {{0, 0, 0, 0, SHORT, 0, 0, 0, 0, ORDINARY}, 1},
                 {"bash: no", 0}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        struct peer peer;
        receive(&peer, NULL, CASES[i].bytes, sizeof CASES[i].bytes, SIZE_MAX);
        assert_int_equal(peer.frames, CASES[i].frames);
        assert_int_equal(peer.ends, 1);
        assert_true(peer.was_garbled);
        channel_free(&peer.channel);
    }
}

TEST(an_endless_preamble_is_garbled)
{
    enum { SIZE = 2 << 20 };
    struct peer peer;
    receive(&peer, "<<go>", arena_array(test_arena, SIZE, 1), SIZE, 4096);
    assert_true(peer.was_garbled);
    channel_free(&peer.channel);
}

TEST(nothing_is_delivered_after_a_callback_closes)
{
    static const char INPUT[] = {0, 0, 0, 0, LAST, 0, 0, 0, 0, ORDINARY};
    struct peer peer;
    receive(&peer, NULL, INPUT, sizeof INPUT, SIZE_MAX);
    assert_int_equal(peer.frames, 1);
    assert_int_equal(peer.ends, 0);
    channel_free(&peer.channel);
}

/* Writer and reader share one thread, so a write that blocked would never return. */
TEST(far_more_than_a_pipe_holds_arrives_in_order)
{
    enum { FRAMES = 200 };
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct peer peer;
    peer_open(&peer, NULL, ends[0], ends[1]);

    struct rng rng = {7};
    uint64_t hash = HASH_START;
    for (int i = 1; i <= FRAMES; i++) {
        size_t size = rng_below(&rng, i % 20 ? 100 : 1 << 20);
        const char *bytes = rng_bytes(&rng, size);
        hash = hash_bytes(hash, bytes, size);
        size_t start = wire_begin(&peer.channel.outgoing, i < FRAMES ? ORDINARY : LAST);
        buf_append(&peer.channel.outgoing, bytes, size);
        wire_end(&peer.channel.outgoing, start);
        channel_flush(&peer.channel);
    }
    loop_run();
    assert_int_equal(peer.frames, FRAMES);
    assert_int_equal(peer.hash, hash);
    channel_free(&peer.channel);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_follow_the_marker_however_the_input_is_cut),
        cmocka_unit_test(nonsense_ends_the_channel_at_once),
        cmocka_unit_test(an_endless_preamble_is_garbled),
        cmocka_unit_test(nothing_is_delivered_after_a_callback_closes),
        cmocka_unit_test(far_more_than_a_pipe_holds_arrives_in_order),
    };
    return cmocka_run_group_tests_name("channel", tests, NULL, NULL);
}
