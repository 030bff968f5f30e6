"""Pallas kernels run on the virtual TPU with no change to the script."""

import sys
from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def run_jax(slicerun, python, *command):
    """The script ends with a kernel that must fail."""
    run = slicerun(*command, env={"SLICERUN_VIRTUAL_PYTHON": str(python)}, status=None)
    assert "passed 20 checks" in run.stdout, run.stderr
    assert run.returncode and "wrong numbers" not in run.stdout
    return run.stdout + run.stderr


def test_the_oldest_jax_under_launch(slicerun):
    python = JAX_PYTHONS["oldest"]
    flags = "--virtual", "v4-8", "--python", python
    said = run_jax(slicerun, python, "launch", *flags, SCRIPTS / "jax_pallas.py", "uneven")
    assert "Pallas kernel uneven: its devices do not all go through a loop that sends" in said


def test_the_newest_jax_on_a_pod_under_exec(slicerun):
    python = JAX_PYTHONS["newest"]
    command = "exec", "--virtual", "v4-16", "--", python, SCRIPTS / "jax_pallas.py", "relay"
    said = run_jax(slicerun, python, *command)
    assert "Pallas kernel relay: a device waits for a copy or signal that is sent later" in said


def test_torch_xla(slicerun):
    run = slicerun("exec", "--virtual", "v4-8", "--", sys.executable, SCRIPTS / "torch_pallas.py")
    assert "passed 3 checks" in run.stdout
