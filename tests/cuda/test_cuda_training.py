"""Scripts for CUDA under --map-cuda, with the real TorchTPU on the virtual TPU."""

import json
import re
import sys
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.torch_tpu

SCRIPTS = Path(__file__).parent / "scripts"
FLAGS = "--virtual", "v5e-4", "--map-cuda", "--python", ROOT / ".venv-torch-tpu/bin/python"
# Of the distance from the first weights. A rank that trains alone is out by tenths.
TOLERANCE = 1e-4
# The reader cannot tell which branch runs. It needs no torch, whose import is most of a launch.
OWN_PROCESSES = """\
import multiprocessing, os, sys
def join():
    import torch
    torch.distributed.init_process_group("nccl")
def prepare(part):
    pass
def work(rank):
    if "--train" in sys.argv:
        join()
    print("RESULT", [rank, int(os.environ["RANK"]), int(os.environ["TPU_VISIBLE_CHIPS"])])
if __name__ == "__main__":
    multiprocessing.Process(target=prepare, args=(0,)).start()
    for rank, method in enumerate(["fork", "spawn"]):
        multiprocessing.get_context(method).Process(target=work, args=(rank,)).start()
"""


@pytest.fixture
def launch(slicerun):
    def run(*words, **options):
        env = {"SLICERUN_VIRTUAL_PYTHON": sys.executable}
        job = slicerun("launch", *FLAGS, "--chips", "2,3", *words, env=env, **options)
        assert "does not fit" not in job.stderr
        return [json.loads(text) for text in re.findall(r"RESULT (.*)", job.stdout)], job.stderr

    return run


def test_ddp_that_spawns_gives_the_weights_of_the_cpu(launch):
    (result,), said = launch(SCRIPTS / "ddp.py")
    assert result["ddp"] < TOLERANCE
    assert "never ran anything" not in said


def test_fsdp2_gives_the_weights_of_the_cpu_and_each_idiom_holds(launch):
    results, _ = launch(SCRIPTS / "fsdp.py")
    assert [result["fsdp"] < TOLERANCE for result in results if "fsdp" in result] == [True, True]
    first, second = (result for result in results if "fsdp" not in result)
    assert "check_limits" in first
    failures = list(filter(None, [*first.values(), *second.values()]))
    assert not failures, "\n".join(failures)


def test_processes_that_are_started_by_hand_get_a_chip_each(slicerun, launch):
    results, said = launch(slicerun.write("own.py", OWN_PROCESSES))
    assert re.search("own.py:14.*started a process for each GPU|each GPU.*own.py:14", said)
    assert sorted(results) == [[0, 0, 2], [1, 1, 3]]
