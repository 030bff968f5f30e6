"""torch_xla and JAX compute in one process, which names more chips than torch_xla's bounds hold."""

import os

os.environ.update(TPU_VISIBLE_CHIPS="0,1,2,3", TPU_PROCESS_BOUNDS="1,1,1")
os.environ["TPU_CHIPS_PER_PROCESS_BOUNDS"] = "1,1,1"  # as torch_xla.launch() then sets it

import jax
import jax.extend
import torch
import torch_xla

ones = torch.ones(4, device=torch_xla.device())
assert ones.sum().item() == 4
assert torch_xla.runtime.addressable_runtime_device_count() == jax.local_device_count("tpu") == 4

used_before = torch_xla.core.xla_model.get_memory_info()["bytes_used"]
from_jax = jax.numpy.arange(1000, dtype="float32")
assert from_jax.sum() == 499500
assert torch_xla.core.xla_model.get_memory_info()["bytes_used"] >= used_before + from_jax.nbytes

del from_jax
jax.extend.backend.clear_backends()
assert (ones * 2).sum().item() == 8
print("both computed")
