/* torch_xla needs no variables but libtpu's and torchrun's, which the planner sets for all. */
#include "framework/framework.h"

const struct framework TORCH_XLA = {
    .name = "torch",
    .title = "torch_xla",
    .package = "torch-xla",
    .is_torch_backend = true,
    .imports = "torch_xla accelerate",
    .model = MODEL_CHIP,
    .has_device_threads = true,
    .may_fork = true,
    .may_be_mistaken = true,
};
