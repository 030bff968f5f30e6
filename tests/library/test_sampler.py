"""libslicerun's sampler gives the batches of BatchSamplerShard and SeedableRandomSampler."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def test_the_batches_and_the_shuffle_are_those_of_accelerate(slicerun):
    library = Path(slicerun.path).parents[1] / "lib/libslicerun.so"
    run = subprocess.run(
        [sys.executable, SCRIPTS / "compare_sampler.py", library],
        env={**os.environ, "USE_TORCH_XLA": "0", "PJRT_DEVICE": "CPU"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    (counts,) = results(run)
    assert {kind: cases for kind, (cases, _) in counts.items()} == {
        "small_cases": 3328,
        "random_cases": 3000,
        "shuffle_cases": 35,
    }
    assert all(batches > cases for cases, batches in counts.values())
