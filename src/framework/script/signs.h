/* What the names and strings of Python code say about how it uses a device. */
#pragma once

#include "framework/framework.h"

enum sign {
    SIGN_NONE,
    SIGN_TORCH,        /* an import of torch, or of a library that is mostly used with it */
    SIGN_XLA_IMPORTED, /* torch_xla itself, and not Accelerate */
    SIGN_XLA_USED,     /* a call that opens or drives torch_xla's devices */
    SIGN_TRAINER,      /* an import of something that may drive them, such as Trainer */
    SIGN_JAX_CALLED,   /* any call into JAX, or a library that cannot do without it */
    SIGN_JAX_COMPILED, /* one that only a program that computes with JAX would make */
    SIGN_KERAS,
    SIGN_KERAS_ON_JAX,
    SIGN_KERAS_ON_TORCH,
    SIGN_KERAS_ON_OTHER,
    SIGN_LIGHTNING,
    SIGN_LIGHTNING_HELPER, /* such as seed_everything, which other loops borrow */
    SIGN_LIGHTNING_PART,   /* any other of its names */
    SIGN_LIGHTNING_LOOP,   /* Trainer or Fabric, which call xmp.spawn */
    SIGN_SPAWN,
    SIGN_TORCH_SPAWN,
    SIGN_SPMD,
    SIGN_ANY_DEVICE, /* torch.accelerator, which is whichever there is */
    SIGN_GPU_ONLY,   /* kernels or graphs, for which no other device will do */
    SIGN_CUDA_USED,
    SIGN_CUDA_NAMED, /* as a device, which later code may replace */
    SIGN_CUDA_ASKED, /* whether there is any */
    SIGN_FSDP_V2,
    SIGN_NEEDS_RANKS,
    SIGN_EDITS_PATH,
    SIGN_FRAMEWORKS, /* one for each: what its row says of imports, calls and names */
};

enum { SIGN_COUNT = SIGN_FRAMEWORKS + MAX_FRAMEWORKS };

#define SIGN_OF(framework) ((enum sign)(SIGN_FRAMEWORKS + framework_index(framework)))
#define SIGN_XLA SIGN_OF(&TORCH_XLA)
#define SIGN_JAX SIGN_OF(&JAX)

/* Each bit is `1 << sign`. */
typedef unsigned sign_set;
_Static_assert(SIGN_COUNT <= 32, "a sign_set has 32 bits");

/* Names are in full, as "torch_xla.runtime.use_spmd" for `xr.use_spmd`. */
sign_set signs_of_import(const char *name);
sign_set signs_of_name(const char *name);

/* `argument` is the first, if that is a string; else NULL. */
sign_set signs_of_call(const char *name, const char *argument);

/* For `callee(key="value")`, where the callee acts on the value at once. */
bool signs_may_have_keywords(const char *callee);
sign_set signs_of_keyword(const char *callee, const char *key, const char *value);

/* For any string. `is_key` says that it is a subscript. */
sign_set signs_of_string(const char *text, bool is_key);

/* For `key=value`, `"key": value`, `["key"] = value` and `("key", value)`. */
sign_set signs_of_setting(const char *key, const char *value);

/* Whether its import says all there is to know, so that its source need not be read. */
bool signs_know_package(const char *package);
