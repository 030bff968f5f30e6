"""The real TorchTPU on the virtual TPU."""

import json
import re
import sys
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.torch_tpu


PYTHON = ROOT / ".venv-torch-tpu/bin/python"
EXECUTOR = {"SLICERUN_VIRTUAL_PYTHON": sys.executable}
SCRIPTS = Path(__file__).parent / "scripts"
# Nothing in it tells the launcher which backend it will use.
UNNAMED = """\
import os, torch
device = torch.accelerator.current_accelerator()
torch.distributed.init_process_group(torch.distributed.get_default_backend_for_device(device))
total = torch.ones(1, device=device)
torch.distributed.all_reduce(total)
doubled = torch.compile(lambda x: 2 * x)(total)
print("RESULT", f'["{device.type}", {doubled.item()}, {os.environ["TORCH_TPU_XPROF_SESSION_ID"]}]')
"""


def results_in(output):
    return [json.loads(text) for text in re.findall(r"RESULT (.*)", output)]


@pytest.fixture
def launch(slicerun):
    def run(kind, *words):
        flags = "--virtual", kind, "--python", PYTHON
        return results_in(slicerun("launch", *flags, *words, env=EXECUTOR).stdout)

    return run


def assert_trained(results, size):
    ranks = range(size)
    assert sorted(result["rank"] for result in results) == list(ranks)
    for result in results:
        column = [result["rank"] + 10 * rank for rank in ranks]
        own = [rank + 1 for rank in ranks]
        assert result["collectives"] == [[sum(own)], [2], own, [sum(column)], column]
        assert result["error"] < 1e-6


@pytest.mark.parametrize(
    ("kind", "script", "size"),
    [("v5p-16", "training.py", 8), ("v5e-4", "spawning.py", 4)],
)
def test_collectives_are_right_and_ddp_matches_the_cpu(launch, kind, script, size):
    assert_trained(launch(kind, SCRIPTS / script), size)


def test_two_jobs_train_at_once_on_halves_of_a_host(slicerun):
    inner = f"{slicerun.path} launch --python {PYTHON}"
    script = SCRIPTS / "training.py"
    both = f"{inner} --chips 0,1 {script} >a & {inner} --chips 2,3 {script} >b && wait $!"
    slicerun("exec", "--virtual", "v5p-8", "--", "sh", "-c", both, env=EXECUTOR)
    for name in "ab":
        assert_trained(results_in((slicerun.folder / name).read_text()), 2)


def test_a_script_that_names_no_backend_gets_the_installed_one(slicerun, launch):
    first, second = launch("tpu7x-2", slicerun.write("unnamed.py", UNNAMED))
    assert first == second
    assert first[:2] == ["tpu", 4]


def test_a_pod_gets_the_variables_that_its_own_launcher_would_set(slicerun):
    hosts = "a.invalid,b.invalid"
    flags = "--hosts", hosts, "--accelerator-type", "v5p-16"
    run = slicerun("launch", "--dry-run", "--json", *flags, SCRIPTS / "training.py")
    ours = json.loads(run.stdout)["processes"][0]["env"]

    given = f"TPU_WORKER_HOSTNAMES={hosts}", "JOB_COMPLETION_INDEX=0", "TORCH_TPU_BASE_PORT=8476"
    command = "env", *given, PYTHON, "-m", "torch_tpu._internal.distributed.distributed"
    printed = slicerun("exec", "--virtual", "v5p-8", "--", *command).stdout
    theirs = dict(re.findall(r'(\w+)="?([^"\n]*)', printed))
    for name in "TORCH_TPU_SLICEBUILDER_ADDRESSES", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT":
        assert ours[name] == theirs[name]
