/* The bytes that PyTorch saves for the backward pass of Transformers' models.
 * They are doubles because a long sequence, squared, can overflow an integer. */
#pragma once

#include "estimate/model/model.h"
#include "estimate/workload.h"

struct activations {
    double saved;        /* by a whole forward pass */
    double checkpointed; /* the same, if each layer keeps only its inputs */
    double layer;        /* by the layer that saves most */
    double logits;       /* the part of both sums that the loss saves */
};

enum keeping {
    KEEP_EVERYTHING, /* that autograd saves */
    KEEP_PRODUCTS,   /* a compiler can compute the rest again from the results of matrix products */
};

/* All are 0 for a model whose shape is unknown. */
struct activations activations_estimate(const struct model *model, const struct workload *work,
                                        enum keeping keeping);

bool activations_are_known(const struct model *model);
