#include "estimate/forecast.h"

#include "base/text.h"

static bool keeps_fp32_weights(const struct job_spec *spec)
{
    return !strings_contain(spec->skipped_repairs, "bf16-weights");
}

static bool xla_stores_bf16(const struct target *target, const struct request *request,
                            bool is_mixed)
{
    if (request->stores_bf16 || request->spec->downcast_bf16 ||
        text_equal(target_variable(target, "XLA_USE_BF16"), "1") ||
        text_equal(target_variable(target, "XLA_DOWNCAST_BF16"), "1"))
        return true;
    return is_mixed && (!keeps_fp32_weights(request->spec) ||
                        !text_is_empty(target_variable(target, "ACCELERATE_DOWNCAST_BF16")));
}

enum precision precision_of_job(const struct target *target, const struct request *request,
                                const struct script_arguments *arguments)
{
    const char *mode = request->spec->mixed_precision
                           ? request->spec->mixed_precision
                           : target_variable(target, "ACCELERATE_MIXED_PRECISION");
    bool is_mixed = arguments->mixes_precision || precision_is_mixed(mode);
    bool is_torch_tpu = traits_framework(&request->traits) == &TORCH_TPU;
    if (!is_torch_tpu && xla_stores_bf16(target, request, is_mixed))
        return PRECISION_BF16;
    enum precision loaded = arguments->work.precision;
    return is_mixed && loaded == PRECISION_FP32 ? PRECISION_MIXED : loaded;
}

bool precision_is_pinned(const struct target *target)
{
    return target_variable(target, "XLA_USE_BF16") || target_variable(target, "XLA_DOWNCAST_BF16");
}

bool precision_needs_bf16_variable(const struct job_spec *spec)
{
    bool runs_fp16 = !strings_contain(spec->skipped_repairs, "fp16-as-bf16");
    return !keeps_fp32_weights(spec) && (text_equal(spec->mixed_precision, "bf16") ||
                                         (text_equal(spec->mixed_precision, "fp16") && runs_fp16));
}
