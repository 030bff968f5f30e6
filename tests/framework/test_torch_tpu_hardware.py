"""The plan against TorchTPU's own hardware detection. Nothing else of it is run here."""

import json
import os
import sys
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.frameworks


WHEEL = Path(os.environ.get("TORCH_TPU_WHEEL", ROOT / "build/upstream/torch-tpu"))
# By its path, since importing the package would import torch.
DETECT = f"""\
import runpy, sys
sys.path.append({str(WHEEL)!r})
hardware = runpy.run_path({str(WHEEL / "torch_tpu/_internal/utils/hardware.py")!r})
print(hardware["get_tpu_device_count"](), hardware["get_tpu_topology"](*map(int, sys.argv[1:])))
"""


def detect(slicerun, kind, *size):
    run = slicerun("exec", "--virtual", kind, "--", sys.executable, "-c", DETECT, *size)
    count, topology = run.stdout.split()
    return int(count), topology


def plan(slicerun, kind, *flags):
    script = slicerun.write("train.py", "import torch_tpu\n")
    run = slicerun("launch", "--dry-run", "--json", "--virtual", kind, *flags, script)
    processes = json.loads(run.stdout)["processes"]
    (topology,) = {process["env"]["TORCH_TPU_TOPOLOGY"] for process in processes}
    return len(processes), topology


@pytest.mark.parametrize(
    "kind", ["v5e-1", "v5e-4", "v5e-8", "v5p-8", "v6e-1", "v6e-4", "v6e-8", "tpu7x-2", "tpu7x-8"]
)
def test_a_host_gets_the_ranks_and_topology_that_torch_tpu_would_choose(slicerun, kind):
    assert plan(slicerun, kind) == detect(slicerun, kind)


@pytest.mark.parametrize(
    ("kind", "size"), [("v5p-8", 1), ("v5p-8", 2), ("v6e-8", 4), ("tpu7x-8", 2), ("tpu7x-8", 4)]
)
def test_so_does_part_of_a_host(slicerun, kind, size):
    assert plan(slicerun, kind, "--num_processes", size) == (size, detect(slicerun, kind, size)[1])


@pytest.mark.parametrize("kind", ["v2-8", "v3-8", "v4-8"])
def test_it_finds_no_chip_where_launch_refuses_it(slicerun, kind):
    assert detect(slicerun, kind) == (0, "None")
