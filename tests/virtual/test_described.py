"""Compiling ahead of time, for a topology that is only described."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS, results

pytestmark = pytest.mark.frameworks

SCRIPT = Path(__file__).parent / "scripts/jax_described.py"


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_a_program_compiles_for_a_slice_that_is_not_there(slicerun, jax):
    python = JAX_PYTHONS[jax]
    env = {"SLICERUN_VIRTUAL_PYTHON": str(python)}
    run = slicerun("exec", "--virtual", "v4-8", "--", python, SCRIPT, env=env)
    assert results(run) == [sum(range(64))]
