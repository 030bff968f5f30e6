"""The values that a rehearsal's programs give, and what is kept of them for the analysis."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
CHECKS = Path(__file__).parents[1] / "virtual/scripts"


def rehearse(slicerun, slice_type, python, script):
    flags = "--accelerator-type", slice_type, "--python", python, "--steps", "1000"
    env = {"SLICERUN_VIRTUAL_PYTHON": str(python), "PYTHONPATH": str(CHECKS)}
    run = slicerun("rehearse", *flags, SCRIPTS / script, env=env)
    return run.stdout + run.stderr


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_jax(slicerun, jax):
    said = rehearse(slicerun, "v5p-512", JAX_PYTHONS[jax], "jax_backend.py")
    assert "passed 11 checks" in said
    assert said.count("a rehearsal does not call host callbacks") == 1


def test_torch_xla_spmd(slicerun):
    said = rehearse(slicerun, "v5p-32", JAX_PYTHONS["oldest"], "torch_spmd_backend.py")
    assert "passed 3 checks" in said


def test_torch_xla_replicas(slicerun):
    said = rehearse(slicerun, "v5p-32", JAX_PYTHONS["oldest"], "torch_replicas_backend.py")
    assert "passed 2 checks" in said
