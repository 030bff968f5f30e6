"""Unmodified torch_xla on the virtual TPU. The scripts hold most of the assertions."""

from collections import Counter
from pathlib import Path

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def test_one_process(slicerun):
    script = SCRIPTS / "torch_one_process.py"
    run = slicerun("exec", "--virtual", "v4-8", "--", "python", script)
    assert "passed 14 checks" in run.stdout


def test_kernels_with_the_jax_that_torch_xla_asks_for(slicerun):
    packages = Path(__file__).resolve().parents[2] / ".venv-torch-pallas"
    command = "python", SCRIPTS / "torch_kernels.py", packages
    run = slicerun("exec", "--virtual", "v4-8", "--", *command)
    assert "passed 5 checks" in run.stdout


@pytest.mark.parametrize(
    ("slice_type", "devices_per_process", "workers_by_rank"),
    [("v3-8", 2, [0] * 8), ("v4-16", 1, [1] * 4 + [0] * 4)],
)
def test_collectives(slicerun, slice_type, devices_per_process, workers_by_rank):
    """With `exec`, torch_xla finds and configures the slice by itself."""
    script = SCRIPTS / "torch_collectives.py"
    run = slicerun("exec", "--virtual", slice_type, "--", "python", script)
    places = sorted(results(run), key=lambda place: place["rank"])
    assert [(place["rank"], place["world"]) for place in places] == [(i, 8) for i in range(8)]
    assert [place["worker"] for place in places] == workers_by_rank
    assert set(Counter(place["pid"] for place in places).values()) == {devices_per_process}


def test_torch_distributed(slicerun):
    run = slicerun("launch", "--virtual", "v4-8", SCRIPTS / "torch_distributed.py")
    for rank in range(4):
        assert f"rank {rank} of 4 passed" in run.stdout


def test_spmd_on_two_hosts(slicerun):
    run = slicerun("launch", "--virtual", "v4-16", SCRIPTS / "torch_spmd.py")
    assert run.stdout.count("8 devices") == 2
    assert run.stdout.count("passed 3 checks") == 2
