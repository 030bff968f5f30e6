/* What a training step asks of each device. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum precision {
    PRECISION_FP32,
    PRECISION_BF16,         /* XLA_USE_BF16: the device stores every float in bf16 */
    PRECISION_BF16_WEIGHTS, /* loaded in 16 bits; norms, softmax and the loss still use fp32 */
    PRECISION_MIXED,        /* autocast: fp32 state, and most activations in bf16 */
    PRECISION_COUNT,
};

struct optimizer {
    const char *name;
    int states;       /* tensors for each weight, of its size and type */
    bool is_factored; /* it keeps a row and a column of each matrix instead */
};

enum { MAX_BATCH = 1 << 20, MAX_SEQUENCE_LENGTH = 1 << 24 };

struct workload {
    int batch; /* for each device */
    int length;
    enum precision precision;
    const struct optimizer *optimizer;
    bool accumulates; /* gradients outlive a pass */
    bool is_frozen;   /* no weight is trained, or too few to count */
    int lora_rank;    /* of adapters on every linear layer, which alone are trained; or 0 */
    bool has_no_backward;
    bool has_attention_kernel; /* which stores no scores */
};

const char *precision_name(enum precision precision);
bool precision_by_name(const char *name, enum precision *precision);

/* Whether a value of --mixed_precision means bf16 on a TPU, which runs fp16 so too. */
bool precision_is_mixed(const char *name);

/* The bytes of a weight, of an activation, and of one that the model computes in fp32. */
int precision_weight_bytes(enum precision precision);
int precision_activation_bytes(enum precision precision);
int precision_upcast_bytes(enum precision precision);

/* Takes Trainer's names too, such as adamw_torch_fused. NULL for one that it does not know. */
const struct optimizer *optimizer_by_name(const char *name);
const struct optimizer *optimizer_default(void);
