/* How many parameters the tensors of a quantized checkpoint stand for. */
#include "estimate/model/readers.h"

#include "base/text.h"

#include <string.h>

enum { USUAL_BITS = 4 };

/* Scales, offsets and tables, as MXFP4, GPTQ, AWQ, bitsandbytes, FP8 and their kin name them. */
static bool is_bookkeeping(const struct tensor *tensor)
{
    static const char *const ENDINGS[] = {
        "scales",       "qzeros",      "g_idx",       "absmax",       "quant_map",
        ".SCB",         ".biases",     "_zero_point", "weight_shape", "weight_format",
        "weight_scale", "input_scale", "_scale_inv",  "_scale_2",     "_global_scale"};
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++) {
        if (text_ends_with(tensor->name, ENDINGS[i]))
            return true;
    }
    return strstr(tensor->name, ".quant_state.") != NULL;
}

/* The width of the words that narrower values are packed into, or 0. */
static int word_bits(const struct tensor *tensor)
{
    if (tensor->rank < 2)
        return 0;
    return text_equal(tensor->dtype, "uint8") ? 8 : text_ends_with(tensor->dtype, "int32") ? 32 : 0;
}

bool tensors_unpack(struct tensors tensors, int64_t bits)
{
    bool has_bookkeeping = false;
    bool has_quantized = false;
    for (const struct tensor *tensor = tensors.at; tensor < tensors.at + tensors.count; tensor++) {
        has_bookkeeping |= is_bookkeeping(tensor);
        has_quantized |= !tensor->is_plain_float && tensor->rank >= 2;
    }
    if (!has_bookkeeping || !has_quantized)
        return false;
    for (struct tensor *tensor = tensors.at; tensor < tensors.at + tensors.count; tensor++) {
        if (is_bookkeeping(tensor))
            tensor->elements = 0;
        else if (word_bits(tensor))
            tensor->elements = tensor->elements * word_bits(tensor) / (bits ? bits : USUAL_BITS);
    }
    return true;
}
