"""Operations that a TPU has and XLA's CPU backend lacks. The scripts hold the assertions."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def launch(slicerun, slice_type, jax, script):
    python = JAX_PYTHONS[jax]
    flags = "--virtual", slice_type, "--python", python
    env = {"SLICERUN_VIRTUAL_PYTHON": str(python)}
    return slicerun("launch", *flags, SCRIPTS / script, env=env)


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_jax_operations(slicerun, jax):
    assert "passed 19 checks" in launch(slicerun, "v4-8", jax, "jax_operations.py").stdout


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_programs_on_some_of_the_hosts(slicerun, jax):
    assert launch(slicerun, "v4-16", jax, "jax_stages.py").stdout.count("stages passed") == 2


def test_torch_profiler_and_metrics(slicerun):
    run = slicerun("exec", "--virtual", "v4-8", "--", "python", SCRIPTS / "torch_observed.py")
    assert "passed 2 checks" in run.stdout
