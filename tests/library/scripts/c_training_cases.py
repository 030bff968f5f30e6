"""The data and the settings that libslicerun and Optax both train with."""

import numpy as np

# Of examples/export_torch.py's model. The ranks divide none of their sizes.
NAMES = ["0.weight", "0.bias", "2.weight", "2.bias"]
UPDATES = 50
GLOBAL_BATCH = 32

_random = np.random.default_rng(0)
X = _random.normal(size=(11 * GLOBAL_BATCH, 5)).astype(np.float32)
Y = np.sin(X @ _random.normal(size=(5, 3))).astype(np.float32)

_ADAMW = {"optimizer": "adamw", "learning_rate": 0.01, "weight_decay": 0.1}
_SGD = {"optimizer": "sgd", "learning_rate": 0.1}
_CLIPPED = {"accumulation_steps": 2, "max_grad_norm": 0.2}
CASES = {
    "sgd": {**_SGD, "program": "bytecode"},
    "momentum": {**_SGD, **_CLIPPED, "momentum": 0.9, "weight_decay": 0.01},
    "adamw": {**_ADAMW, "program": "torch"},
    "clipped": {**_ADAMW, **_CLIPPED, "accumulation_steps": 3, "beta2": 0.95, "schedule": True},
    "bf16": {**_ADAMW, "learning_rate": 2e-4, "program": "bf16"},  # too small a step for bf16
}


def rate_at(update):
    return 1 - update / (2 * UPDATES)
