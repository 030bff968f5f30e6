"""Flax and Orbax, through a preemption on two slices."""

from pathlib import Path

import pytest

from conftest import ROOT
from cpu_reference import run_on_cpu
from virtual_support import results

pytestmark = pytest.mark.frameworks

PYTHON = ROOT / ".venv-maxtext/bin/python"
SCRIPT = Path(__file__).parent / "scripts/flax_orbax.py"


def test_a_preempted_job_ends_with_the_weights_of_an_undisturbed_one(slicerun):
    slices = "--virtual", "v5e-4", "--slices", 2, "--python", PYTHON
    fault = "--inject", "preempt:slice1@step 5:", "--max_restarts", 1
    first, second = results(slicerun("launch", *slices, *fault, SCRIPT, "tpu"))
    [expected] = results(run_on_cpu(slicerun, PYTHON, SCRIPT, "cpu"))
    assert first == second
    assert first["resumed"] >= 5, "only the preemption makes it save after the first step"
    assert first["weights"] == pytest.approx(expected["weights"], abs=1e-4)
