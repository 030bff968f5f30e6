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

    /* Fitted to published step times. */
    double product_share; /* of `matrix`, that the compiler's matrix products reach */
    double kernel_share;  /* the same for Pallas kernels, which are mostly attention */
    double link_cover;    /* the share of the arithmetic that a collective can run beside */
};

const struct rates *generation_rates(const struct generation *generation);
