/* How fast a generation's chips are. */
#pragma once

#include "topology/generation.h"

/* Operations or bytes in a second, for one chip. */
struct rates {
    double matrix; /* in bfloat16 */
    double vector;
    double hbm;
    double link; /* one link, one way */
    double host;
    double between_slices;
    int matrix_width;
    const char *doubled_type; /* "s8" or "f8", if the matrix unit is twice as fast with it */

    /* The shares of `matrix` that are reached, fitted to published step times. */
    double product_share; /* by the compiler's matrix products */
    double kernel_share;  /* by Pallas kernels, which are mostly attention */
};

const struct rates *generation_rates(const struct generation *generation);
