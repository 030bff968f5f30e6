/* collectives TURN: checks every collective for every dtype, and prints this process's state.
 * Compiling is what takes time, so each dtype gets one reduction, and four turns cover them all. */
#include "expect.h"

enum { MAX_RANKS = 8, COLUMNS = 3, MAX_BYTES = MAX_RANKS * MAX_RANKS * COLUMNS * 8 };

static slicerun_accelerator *accelerator;
static int ranks;

static bool is_float(slicerun_dtype dtype)
{
    return dtype <= SLICERUN_F64;
}

static size_t width(slicerun_dtype dtype)
{
    return slicerun_shape_bytes(&(slicerun_shape){.dtype = dtype});
}

/* Every dtype holds these exactly, and their sums and means too. */
static double given(slicerun_dtype dtype, int rank, int index)
{
    int value = (rank * 5 + index * 3 + rank * index) % 13;
    if (dtype == SLICERUN_BOOL)
        return index % 3 == 2 ? value % 2 : index % 3;
    return dtype < SLICERUN_U8 ? value - 6 : value;
}

static void store(slicerun_dtype dtype, double value, char *array, int index)
{
    float single = (float)value;
    uint32_t single_bits;
    memcpy(&single_bits, &single, sizeof single);
    uint64_t bits = (uint64_t)(int64_t)value;
    if (dtype == SLICERUN_F64)
        memcpy(&bits, &value, sizeof value);
    if (dtype == SLICERUN_F32 || dtype == SLICERUN_BF16)
        bits = dtype == SLICERUN_F32 ? single_bits : single_bits >> 16;
    if (dtype == SLICERUN_F16 && value != 0)
        bits = (single_bits >> 31 << 15) | (((single_bits & INT32_MAX) >> 13) - (112 << 10));
    memcpy(array + (size_t)index * width(dtype), &bits, width(dtype));
}

static double reduced(slicerun_dtype dtype, slicerun_reduction how, int index)
{
    double result = given(dtype, 0, index);
    for (int rank = 1; rank < ranks; rank++) {
        double value = given(dtype, rank, index);
        if (how == SLICERUN_SUM || how == SLICERUN_MEAN)
            result += value;
        else if ((how == SLICERUN_MAX) == (value > result))
            result = value;
    }
    return how == SLICERUN_MEAN ? result / ranks : result;
}

static slicerun_tensor *send(slicerun_dtype dtype)
{
    char data[MAX_BYTES];
    int count = ranks * COLUMNS;
    int devices = slicerun_local_device_count(accelerator);
    for (int i = 0; i < devices * count; i++)
        store(dtype, given(dtype, slicerun_local_device(accelerator, i / count)->rank, i % count),
              data, i);
    slicerun_shape shape = {dtype, 2, {ranks, COLUMNS}};
    slicerun_tensor *tensor;
    SUCCEEDS(slicerun_tensor_create(accelerator, &shape, data,
                                    slicerun_shape_bytes(&shape) * (size_t)devices, &tensor));
    return tensor;
}

/* Each rank must have `rows` rows of `wanted`, from row `stride * rank`. It destroys the tensor. */
static void expect_rows(const char *what, slicerun_tensor *tensor, const char *wanted, int rows,
                        int stride)
{
    const slicerun_shape *shape = slicerun_tensor_shape(tensor);
    EXPECT(shape->axes == 2 && shape->sizes[0] == rows && shape->sizes[1] == COLUMNS);
    size_t size = slicerun_shape_bytes(shape);
    const slicerun_device *device;
    for (int i = 0; (device = slicerun_local_device(accelerator, i)); i++) {
        char data[MAX_BYTES];
        SUCCEEDS(slicerun_tensor_read(tensor, i, data, size));
        size_t offset = (size_t)(device->rank * stride * COLUMNS) * width(shape->dtype);
        expect(memcmp(data, wanted + offset, size) == 0, what, (int)shape->dtype);
    }
    slicerun_tensor_destroy(tensor);
}

static void check_dtype(slicerun_dtype dtype, int turn)
{
    slicerun_reduction how = SLICERUN_SUM + (dtype + (unsigned)turn) % 4;
    if (how == SLICERUN_MEAN && !is_float(dtype))
        how = SLICERUN_SUM;
    if (how == SLICERUN_SUM && dtype == SLICERUN_BOOL)
        how = SLICERUN_MAX;
    int count = ranks * COLUMNS;
    slicerun_tensor *tensor = send(dtype);
    slicerun_tensor *result;
    char wanted[MAX_BYTES] = {0};

    for (int i = 0; i < count; i++)
        store(dtype, reduced(dtype, how, i), wanted, i);
    SUCCEEDS(slicerun_reduce(tensor, how, &result));
    expect_rows("the right reduce of this dtype", result, wanted, ranks, 0);
    SUCCEEDS(slicerun_reduce_scatter(tensor, how, &result));
    expect_rows("the right reduce-scatter of this dtype", result, wanted, 1, 1);

    for (int i = 0; i < ranks * count; i++)
        store(dtype, given(dtype, i / count, i % count), wanted, i);
    SUCCEEDS(slicerun_gather(tensor, &result));
    expect_rows("the right gather of this dtype", result, wanted, ranks * ranks, 0);
    int source = ((int)dtype + turn) % ranks;
    SUCCEEDS(slicerun_broadcast(tensor, source, &result));
    expect_rows("the right broadcast of this dtype", result,
                wanted + (size_t)(source * count) * width(dtype), ranks, 0);
    slicerun_tensor_destroy(tensor);
}

/* -0, a signalling NaN and a denormal, which arithmetic would each change. */
static void check_broadcast_keeps_bits(void)
{
    const uint32_t bits[] = {0x80000000, 0x7fa00001, 1};
    uint32_t copy[3];
    slicerun_tensor *tensor;
    slicerun_tensor *result;
    SUCCEEDS(slicerun_tensor_create(accelerator, &(slicerun_shape){SLICERUN_F32, 1, {3}}, bits,
                                    sizeof bits, &tensor));
    SUCCEEDS(slicerun_broadcast(tensor, 1, &result));
    SUCCEEDS(slicerun_tensor_read(result, 0, copy, sizeof copy));
    EXPECT(memcmp(copy, bits, sizeof bits) == 0);
    slicerun_tensor_destroy(tensor);
    slicerun_tensor_destroy(result);
}

static void check_ranks_gather_in_order(void)
{
    int32_t numbers[MAX_RANKS];
    int devices = slicerun_local_device_count(accelerator);
    for (int i = 0; i < devices; i++)
        numbers[i] = slicerun_local_device(accelerator, i)->rank;
    slicerun_tensor *scalar;
    slicerun_tensor *vector;
    SUCCEEDS(slicerun_tensor_create(accelerator, &(slicerun_shape){.dtype = SLICERUN_I32}, numbers,
                                    (size_t)devices * sizeof *numbers, &scalar));
    SUCCEEDS(slicerun_gather(scalar, &vector));
    SUCCEEDS(slicerun_tensor_read(vector, 0, numbers, (size_t)ranks * sizeof *numbers));
    for (int rank = 0; rank < ranks; rank++)
        EXPECT(numbers[rank] == rank);
    slicerun_tensor_destroy(scalar);
    slicerun_tensor_destroy(vector);
}

static void print_state(void)
{
    printf("{\"worker\": %s, \"process\": %d, \"processes\": %d, \"devices\": %d, \"is_main\": %d, "
           "\"is_local_main\": %d, \"kind\": \"%s\", \"ranks\": [",
           getenv("TPU_WORKER_ID"), slicerun_process_index(accelerator),
           slicerun_process_count(accelerator), ranks, slicerun_is_main_process(accelerator),
           slicerun_is_local_main_process(accelerator),
           slicerun_local_device(accelerator, 0)->kind);
    for (int i = 0; i < slicerun_local_device_count(accelerator); i++)
        printf("%s%d", i ? ", " : "", slicerun_local_device(accelerator, i)->rank);
    printf("], \"shares\": [");
    for (size_t count = 0; count < 40; count++) {
        slicerun_range share = slicerun_split_between_processes(accelerator, count);
        printf("%s[%zu, %zu]", count ? ", " : "", share.begin, share.end);
    }
    printf("]}\n");
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2);
    SUCCEEDS(slicerun_accelerator_create(NULL, &accelerator));
    ranks = slicerun_device_count(accelerator);
    EXPECT(ranks <= MAX_RANKS);
    for (slicerun_dtype dtype = SLICERUN_F32; dtype <= SLICERUN_BOOL; dtype++)
        check_dtype(dtype, (int)strtol(argv[1], NULL, 10));
    check_broadcast_keeps_bits();
    check_ranks_gather_in_order();
    SUCCEEDS(slicerun_wait_for_everyone(accelerator));
    print_state();
    slicerun_accelerator_destroy(accelerator);
    accelerator = NULL; /* so that a leak counts as one */
    return 0;
}
