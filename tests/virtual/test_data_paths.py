"""The virtual TPU's fast ways of moving data give the same numbers as NumPy."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS

pytestmark = pytest.mark.frameworks

SCRIPT = Path(__file__).parent / "scripts/jax_data_paths.py"


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_data_paths(slicerun, jax):
    python = JAX_PYTHONS[jax]
    env = {"SLICERUN_VIRTUAL_PYTHON": str(python)}
    run = slicerun("launch", "--virtual", "v4-8", "--python", python, SCRIPT, env=env)
    assert "passed 4 checks" in run.stdout
