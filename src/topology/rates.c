#include "topology/rates.h"

#include "base/compiler.h"
#include "base/text.h"

/* Not published, and so taken from the nearest generation or from the count of units: `vector`, the
 * link of v2, `host` for TPU7x, and `between_slices` before v5e. */
/* clang-format off */
static const struct {
    const char *name;
    struct rates rates;
} RATES[] = {
    /*                                                        between  matrix doubled  fitted:
     *          matrix   vector  HBM     link    host   slices   width  type     product kernel cover */
    {"v2",    {46e12,   3e12,   716e9,  62e9,   16e9,  3.1e9,   128,   NULL,    0.78,   0.45,  0.12}},
    {"v3",    {140e12,  4e12,   825e9,  100e9,  16e9,  3.1e9,   128,   NULL,    0.78,   0.45,  0.12}},
    {"v4",    {275e12,  4e12,   1230e9, 45e9,   16e9,  3.1e9,   128,   NULL,    0.78,   0.45,  0.12}},
    {"v5e",   {197e12,  6e12,   820e9,  45e9,   16e9,  3.1e9,   128,   "s8",    0.88,   0.55,  0.12}},
    {"v5p",   {459e12,  14e12,  2765e9, 90e9,   16e9,  6.25e9,  128,   "s8",    0.92,   0.55,  0.30}},
    {"v6e",   {918e12,  14e12,  1640e9, 90e9,   32e9,  12.5e9,  256,   "s8",    0.78,   0.36,  0.12}},
    {"tpu7x", {2307e12, 28e12,  7400e9, 90e9,   64e9,  12.5e9,  256,   "f8",    0.78,   0.36,  0.30}},
};
/* clang-format on */

/* A generation without a row is taken to be like the newest. */
const struct rates *generation_rates(const struct generation *generation)
{
    size_t i = 0;
    while (i + 1 < COUNT_OF(RATES) && !text_equal(RATES[i].name, generation->name))
        i++;
    return &RATES[i].rates;
}
