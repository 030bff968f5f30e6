/* The checks that take every process. All sums are of whole numbers that a float holds. */
#include "base/text.h"
#include "library/probe/check.h"

#include <unistd.h>

enum {
    LATENESS_US = 300000,
    PART = 8, /* elements for each rank */
    LATENCY_TIMINGS = 21,
    BANDWIDTH_TIMINGS = 3,
    FIRST_BYTES = 1 << 20,
    LAST_BYTES = 64 << 20,
    BYTES_FACTOR = 8,
};

/* An all-reduce that takes this long shows the bandwidth, and not the latency. */
#define ENOUGH_SECONDS 0.01

static bool wait_for_everyone(struct check *check)
{
    return check_call(check, slicerun_wait_for_everyone(check->accelerator));
}

/* Each process reads only its own clock. */
bool check_barrier(struct check *check)
{
    if (!wait_for_everyone(check))
        return false;
    double start = check_now();
    if (!wait_for_everyone(check))
        return false;
    if (slicerun_process_index(check->accelerator) + 1 ==
        slicerun_process_count(check->accelerator))
        usleep(LATENESS_US);
    if (!wait_for_everyone(check))
        return false;
    double waited = check_now() - start;
    if (waited < LATENESS_US * 0.9e-6)
        return check_fail(check, "passed after %.2f s, with a process %g s late", waited,
                          LATENESS_US / 1e6);
    buf_puts(&check->detail, "every process waited for a late one");
    return true;
}

/* The ranks take turns to have the largest and the smallest. A sum is the same in any order up to
 * 2^24, so the values stay small however many ranks there are. */
static float given(int rank, UNUSED int ranks, size_t index)
{
    return (float)(((size_t)rank * 37 + index * 11) % 509 + index % 3 + 1);
}

static float sum(UNUSED int rank, int ranks, size_t index)
{
    float total = 0;
    for (int other = 0; other < ranks; other++)
        total += given(other, ranks, index);
    return total;
}

static float extreme(int ranks, size_t index, float sign)
{
    float best = given(0, ranks, index);
    for (int other = 1; other < ranks; other++) {
        float value = given(other, ranks, index);
        best = sign * value > sign * best ? value : best;
    }
    return best;
}

static float largest(UNUSED int rank, int ranks, size_t index)
{
    return extreme(ranks, index, 1);
}

static float smallest(UNUSED int rank, int ranks, size_t index)
{
    return extreme(ranks, index, -1);
}

static float scattered(int rank, int ranks, size_t index)
{
    return sum(rank, ranks, (size_t)rank * PART + index);
}

static float gathered(UNUSED int rank, int ranks, size_t index)
{
    return scattered((int)(index / PART), ranks, index % PART);
}

static float of_last_rank(UNUSED int rank, int ranks, size_t index)
{
    return given(ranks - 1, ranks, index);
}

static bool expect_reduced(struct check *check, const char *what, const slicerun_tensor *x,
                           slicerun_reduction how, check_formula *formula)
{
    CHECK_TENSOR result = NULL;
    return check_call(check, slicerun_reduce(x, how, &result)) &&
           check_expect(check, what, result, (size_t)slicerun_tensor_shape(x)->sizes[0], formula);
}

static slicerun_shape floats(size_t count)
{
    return (slicerun_shape){SLICERUN_F32, 1, {(int64_t)count}};
}

bool check_collectives(struct check *check)
{
    int ranks = slicerun_device_count(check->accelerator);
    size_t count = (size_t)ranks * PART;
    CHECK_TENSOR x = NULL;
    CHECK_TENSOR parts = NULL;
    CHECK_TENSOR whole = NULL;
    CHECK_TENSOR copy = NULL;
    buf_puts(&check->detail, "all-reduce, reduce-scatter, all-gather and broadcast are exact");
    return check_send(check, floats(count), given, &x) &&
           expect_reduced(check, "an all-reduce's sum", x, SLICERUN_SUM, sum) &&
           expect_reduced(check, "an all-reduce's maximum", x, SLICERUN_MAX, largest) &&
           expect_reduced(check, "an all-reduce's minimum", x, SLICERUN_MIN, smallest) &&
           check_call(check, slicerun_reduce_scatter(x, SLICERUN_SUM, &parts)) &&
           check_expect(check, "a reduce-scatter", parts, PART, scattered) &&
           check_call(check, slicerun_gather(parts, &whole)) &&
           check_expect(check, "an all-gather", whole, count, gathered) &&
           check_call(check, slicerun_broadcast(x, ranks - 1, &copy)) &&
           check_expect(check, "a broadcast", copy, count, of_last_rank);
}

/* Every process gets the same time, so that all choose the same size next. */
static bool agree_on_longest(struct check *check, double *seconds)
{
    float value = (float)*seconds;
    slicerun_shape shape = floats(1);
    CHECK_TENSOR own = NULL;
    CHECK_TENSOR longest = NULL;
    bool has_agreed = check_call(check, slicerun_tensor_create(check->accelerator, &shape, &value,
                                                               sizeof value, &own)) &&
                      check_call(check, slicerun_reduce(own, SLICERUN_MAX, &longest)) &&
                      check_call(check, slicerun_tensor_read(longest, 0, &value, sizeof value));
    *seconds = value;
    return has_agreed;
}

static bool time_all_reduce(struct check *check, size_t bytes, size_t timings, double *seconds)
{
    CHECK_TENSOR x = NULL;
    if (!check_send(check, floats(bytes / sizeof(float)), given, &x))
        return false;
    double samples[1 + LATENCY_TIMINGS]; /* the first compiles */
    for (size_t i = 0; i <= timings; i++) {
        CHECK_TENSOR result = NULL;
        double start = check_now();
        if (!check_call(check, slicerun_reduce(x, SLICERUN_SUM, &result)) ||
            !check_call(check, slicerun_tensor_wait(result)))
            return false;
        samples[i] = check_now() - start;
    }
    *seconds = check_median(samples + 1, timings);
    return agree_on_longest(check, seconds);
}

bool check_all_reduce(struct check *check)
{
    double latency;
    if (!time_all_reduce(check, sizeof(float), LATENCY_TIMINGS, &latency))
        return false;
    double seconds;
    size_t bytes = FIRST_BYTES;
    for (;; bytes *= BYTES_FACTOR) {
        if (!time_all_reduce(check, bytes, BANDWIDTH_TIMINGS, &seconds))
            return false;
        if (seconds >= ENOUGH_SECONDS || bytes >= LAST_BYTES)
            break;
    }
    buf_printf(&check->detail, "latency %.3f ms; bandwidth %.3g GB/s with %s on each device",
               latency * 1e3, (double)bytes / seconds / 1e9, text_from_bytes((int64_t)bytes).text);
    return true;
}
