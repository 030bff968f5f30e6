"""What slicerun offers around a job, with the real TorchTPU and no torch_xla."""

import re
import subprocess
from pathlib import Path

import cloudpickle
import pytest

from conftest import ROOT
from test_torch_tpu_training import EXECUTOR, PYTHON, SCRIPTS, results_in

pytestmark = pytest.mark.torch_tpu

ONE = "--virtual", "v5e-1", "--python", PYTHON
TWO = "--virtual", "tpu7x-2", "--python", PYTHON
GROUP = "import time, torch\nimport torch.distributed as d\nd.init_process_group('tpu_dist')\n"
NOTEBOOK = """\
import slicerun, sys

def add(first):
    import torch
    torch.distributed.init_process_group("tpu_dist")
    total = torch.tensor([first + torch.distributed.get_rank()], device="tpu")
    torch.distributed.all_reduce(total)
    return total.device.type, torch.distributed.get_rank(), total.item()

print(slicerun.notebook_launcher(add, (10.0,), virtual="tpu7x-2"), "torch" in sys.modules)
"""


@pytest.fixture(autouse=True)
def executor(slicerun):
    slicerun.env.update(EXECUTOR)


def test_the_checks_of_a_slice_pass(slicerun):
    assert "6 of 6 checks passed with TorchTPU" in slicerun("test", *TWO).stdout


def test_a_preempted_job_resumes_with_its_programs_and_leaves_no_shared_memory(slicerun):
    flags = "--trace", "--max_restarts", 1, "--inject", "preempt:0@checkpoint written"
    job = slicerun("launch", *TWO, *flags, SCRIPTS / "resuming.py")
    first, second = results_in(job.stdout)
    assert first == second  # so one was forked from the other
    assert first["error"] < 1e-5
    assert "leaked" not in job.stderr

    stores = re.findall(r"STORE (\S+) True", job.stdout)
    assert len(stores) == 4
    assert not any(Path(store).exists() for store in stores)
    assert "Tier-2 compilation cache is disabled" in job.stderr

    rows = re.findall(r"^ +0-1 +(\d+) +\S+ +(\S+) +(\S+)", job.stderr, re.MULTILINE)
    steps, compiles, cached = (int(cell.split("-")[-1]) for cell in rows[-1])
    assert steps == 12
    assert compiles < cached / 4
    entries = list(slicerun.folder.glob(".cache/slicerun/*/pjrt-*"))
    assert len(entries) < 1.5 * (compiles + cached)  # the ranks share them
    assert re.search(r"ranks 0-1: a step runs \d+ programs", job.stderr)
    assert "waits for the device" not in job.stderr


def test_a_hang_names_the_rank_that_is_missing_from_a_collective(slicerun):
    source = f"{GROUP}x = torch.ones(1, device='tpu')\nd.all_reduce(x)\nx.item()\n"
    source += "if d.get_rank() == 1:\n    time.sleep(600)\nd.all_reduce(x)\nx.item()\n"
    job = slicerun("launch", *TWO, "--hang-timeout", 5, slicerun.write("t.py", source), status=None)
    assert "rank 0 (worker 0) waits for rank 1 (worker 0)" in job.stderr
    assert re.search(r"t\.py:8 in <module>: time\.sleep", job.stderr)


@pytest.mark.parametrize("is_repaired", [True, False])
def test_running_out_of_hbm_is_diagnosed_and_ends_without_a_barrier(slicerun, is_repaired):
    source = f"{GROUP}d.barrier = lambda: print('barrier')\ntorch.ones(30_000_000).to('tpu').cpu()"
    flags = "--virtual-hbm", "64M", *([] if is_repaired else ["--skip-repairs", "exit-barrier"])
    job = slicerun("launch", *ONE, *flags, slicerun.write("t.py", source), status=1)
    assert "hbm-oom-run" in job.stderr
    last_output = re.search(r"its last output:(.*)the whole log", job.stderr, re.DOTALL)[1]
    assert ("Attempting to allocate" in last_output) == is_repaired
    assert ("barrier" not in job.stdout) == is_repaired


def test_a_job_that_opens_the_tpu_and_computes_elsewhere_is_warned(slicerun):
    script = slicerun.write("t.py", f"{GROUP}torch.ones(2).sum()")
    assert "never ran anything" in slicerun("launch", *ONE, script).stderr


def test_a_notebook_needs_no_word_of_its_backend(slicerun):
    (slicerun.folder / "cloudpickle").symlink_to(Path(cloudpickle.__file__).parent)
    env = {**slicerun.env, "PYTHONPATH": str(ROOT / "python"), "SLICERUN": slicerun.path}
    cell = subprocess.run(
        [PYTHON, "-c", NOTEBOOK], cwd=slicerun.folder, env=env, capture_output=True, text=True
    )
    assert "[('tpu', 0, 21.0), ('tpu', 1, 21.0)] False" in cell.stdout, cell.stderr
    assert "never ran anything" not in cell.stdout + cell.stderr
