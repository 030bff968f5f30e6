#include "estimate/workload.h"

#include "base/text.h"

#include <string.h>

/* No name comes after one that it contains. */
static const struct optimizer OPTIMIZERS[] = {
    {"adamw", 2, false},    {"adam", 2, false},     {"adafactor", 0, true},
    {"ademamix", 3, false}, {"adagrad", 1, false},  {"rmsprop", 1, false},
    {"lion", 1, false},     {"momentum", 1, false}, {"sgd", 0, false},
};

const char *precision_name(enum precision precision)
{
    static const char *const NAMES[PRECISION_COUNT] = {[PRECISION_FP32] = "fp32",
                                                       [PRECISION_BF16] = "bf16",
                                                       [PRECISION_BF16_WEIGHTS] = "bf16-weights",
                                                       [PRECISION_MIXED] = "bf16-mixed"};
    return NAMES[precision];
}

bool precision_by_name(const char *name, enum precision *precision)
{
    for (enum precision each = PRECISION_FP32; each < PRECISION_COUNT; each++) {
        if (text_equal(name, precision_name(each))) {
            *precision = each;
            return true;
        }
    }
    return false;
}

bool precision_is_mixed(const char *name)
{
    return text_equal(name, "bf16") || text_equal(name, "fp16");
}

int precision_weight_bytes(enum precision precision)
{
    return precision == PRECISION_FP32 || precision == PRECISION_MIXED ? 4 : 2;
}

int precision_activation_bytes(enum precision precision)
{
    return precision == PRECISION_FP32 ? 4 : 2;
}

int precision_upcast_bytes(enum precision precision)
{
    return precision == PRECISION_BF16 ? 2 : 4;
}

const struct optimizer *optimizer_by_name(const char *name)
{
    /* These keep less state than their namesakes, or more. */
    static const char *const VARIANTS[] = {"8bit", "4bit", "galore", "apollo", "schedule_free"};
    for (size_t i = 0; i < COUNT_OF(VARIANTS); i++) {
        if (strcasestr(name, VARIANTS[i]))
            return NULL;
    }
    for (size_t i = 0; i < COUNT_OF(OPTIMIZERS); i++) {
        if (strcasestr(name, OPTIMIZERS[i].name))
            return &OPTIMIZERS[i];
    }
    return NULL;
}

const struct optimizer *optimizer_default(void)
{
    return OPTIMIZERS;
}
