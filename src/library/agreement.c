#include "library/agreement.h"

#include <stdio.h>
#include <stdlib.h>

/* Not every device has integers of 64 bits. */
static slicerun_error *send_words(slicerun_accelerator *accelerator, const void *bytes, size_t size,
                                  slicerun_tensor **tensor)
{
    slicerun_shape shape = {SLICERUN_U32, 1, {(int64_t)(size / sizeof(uint32_t))}};
    return slicerun_tensor_create(accelerator, &shape, bytes, size, tensor);
}

slicerun_error *agreement_elect(slicerun_accelerator *accelerator, uint64_t score, int *rank)
{
    SCOPED_TENSOR own = NULL;
    SCOPED_TENSOR all = NULL;
    *rank = -1;
    TRY(send_words(accelerator, &score, sizeof score, &own));
    TRY(slicerun_gather(own, &all));
    size_t size = slicerun_shape_bytes(&all->shape);
    uint64_t *scores = malloc(size);
    if (!scores)
        return errors_no_memory();
    slicerun_error *error = slicerun_tensor_read(all, 0, scores, size);
    for (int i = 0; i < accelerator->device_count && !error; i++) {
        if (scores[i] > (*rank < 0 ? 0 : scores[*rank]))
            *rank = i;
    }
    free(scores);
    return error;
}

slicerun_error *agreement_share(slicerun_accelerator *accelerator, int rank, void *bytes,
                                size_t size)
{
    SCOPED_TENSOR own = NULL;
    SCOPED_TENSOR shared = NULL;
    TRY(send_words(accelerator, bytes, size, &own));
    TRY(slicerun_broadcast(own, rank, &shared));
    return slicerun_tensor_read(shared, 0, bytes, size);
}

slicerun_error *agreement_first_error(slicerun_accelerator *accelerator, const slicerun_error *own)
{
    int rank;
    TRY(agreement_elect(accelerator, own != NULL, &rank));
    if (rank < 0)
        return NULL;
    struct {
        slicerun_code code;
        int process;
        char message[2048];
    } report = {slicerun_error_code(own), accelerator->process_index, ""};
    snprintf(report.message, sizeof report.message, "%s", slicerun_error_message(own));
    TRY(agreement_share(accelerator, rank, &report, sizeof report));
    return errors_create(report.code, "process %d failed: %s", report.process, report.message);
}

bool agreement_is_mine(const slicerun_accelerator *accelerator, int rank)
{
    int first = accelerator->local[0].facts.rank;
    return rank >= first && rank < first + accelerator->local_count;
}
