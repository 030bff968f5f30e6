"""What the launcher decides and advises, against the real frameworks."""

import pytest

pytestmark = pytest.mark.frameworks


ALONE = """
import torch
from accelerate import Accelerator

accelerator = Accelerator()
print(accelerator.distributed_type.value, type(accelerator.prepare(torch.nn.Linear(1, 1))).__name__)
"""
TOO_LARGE = """
import jax, jax.numpy as jnp

jax.jit(lambda x: jnp.tile(x, 8192))(jnp.ones(1024)).block_until_ready()
"""
SETS_A_TPU_FLAG = """
import os

os.environ["XLA_FLAGS"] = "--xla_tpu_spmd_rng_bit_generator_unsafe=1"
import jax

print(jax.numpy.ones(3).sum())
"""


def diagnosis(slicerun, source, *flags):
    script = slicerun.write("a.py", source)
    run = slicerun("launch", "--virtual", "v5e-1", *flags, script, status=None)
    return " ".join(run.stderr.partition("slicerun: diagnosis")[2].split())


def test_one_cpu_process_is_not_wrapped_in_ddp(slicerun):
    assert "NO Linear" in slicerun("launch", "--cpu", slicerun.write("a.py", ALONE)).stdout


def test_jax_gets_advice_for_jax_when_hbm_runs_out(slicerun):
    advice = diagnosis(slicerun, TOO_LARGE, "--virtual-hbm", "16M")
    assert "NamedSharding" in advice
    assert not [word for word in ("--shard", "optimizer", "XLA_USE_BF16") if word in advice]


def test_a_tpu_flag_that_the_script_sets_is_diagnosed(slicerun):
    advice = diagnosis(slicerun, SETS_A_TPU_FLAG)
    assert "bad-xla-flag" in advice
    assert "The flag is --xla_tpu_spmd_rng_bit_generator_unsafe." in advice
