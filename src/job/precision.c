#include "job/precision.h"

#include "base/text.h"
#include "job/job_variable.h"

static bool keeps_fp32_weights(const struct request *request)
{
    return !strings_contain(request->skipped_repairs, "bf16-weights");
}

enum precision precision_of_job(const struct run *run, const struct request *request,
                                const struct script_arguments *arguments)
{
    if (request->stores_bf16 || request->downcast_bf16 ||
        text_equal(job_variable(run, "XLA_USE_BF16"), "1") ||
        text_equal(job_variable(run, "XLA_DOWNCAST_BF16"), "1"))
        return PRECISION_BF16;
    const char *mode = request->mixed_precision ? request->mixed_precision
                                                : job_variable(run, "ACCELERATE_MIXED_PRECISION");
    enum precision loaded = arguments->work.precision;
    if (!arguments->mixes_precision && !precision_is_mixed(mode))
        return loaded;
    if (!keeps_fp32_weights(request) ||
        !text_is_empty(job_variable(run, "ACCELERATE_DOWNCAST_BF16")))
        return PRECISION_BF16;
    return loaded == PRECISION_FP32 ? PRECISION_MIXED : loaded;
}

bool precision_is_pinned(const struct run *run)
{
    return job_variable(run, "XLA_USE_BF16") || job_variable(run, "XLA_DOWNCAST_BF16");
}

void precision_follow_repairs(struct request *request)
{
    bool runs_fp16 = !strings_contain(request->skipped_repairs, "fp16-as-bf16");
    request->stores_bf16 = !keeps_fp32_weights(request) &&
                           (text_equal(request->mixed_precision, "bf16") ||
                            (text_equal(request->mixed_precision, "fp16") && runs_fp16));
}
