"""Accelerate's own tests, unmodified. docs/frameworks.md says why they need an older release."""

import os
import sys

import pytest
from virtual_support import SCRIPTS, results

from conftest import ROOT

OLDER = ROOT / ".venv-2.5/bin"
CONFIG = """\
compute_environment: LOCAL_MACHINE
distributed_type: XLA
downcast_bf16: 'no'
machine_rank: 0
main_training_function: main
mixed_precision: 'no'
num_machines: 1
num_processes: 4
rdzv_backend: static
same_network: true
tpu_env: []
tpu_use_cluster: false
tpu_use_sudo: false
use_cpu: false
"""


@pytest.fixture
def older(slicerun):
    slicerun.env["PATH"] = f"{OLDER}{os.pathsep}{slicerun.env['PATH']}"
    slicerun.env["SLICERUN_VIRTUAL_PYTHON"] = sys.executable
    slicerun.write(".huggingface/accelerate/default_config.yaml", CONFIG)
    return slicerun


def assert_ran_on_xla(output, devices):
    assert output.count("Distributed environment: DistributedType.XLA") == devices
    assert output.count(f"Num processes: {devices}") == devices
    assert "Training yielded the same results on one CPU or distributed setup" in output
    assert "**Test reinstantiated state**" in output


@pytest.mark.parametrize(("kind", "devices"), [("v4-8", 4), ("v4-16", 8), ("v3-8", 8)])
def test_the_test_script_passes(older, kind, devices):
    if kind == "v3-8":
        # The script redirects sys.stdout, which the two threads of a process share. That holds
        # only while Python does not switch between them in mid-check.
        older.write("site/sitecustomize.py", "import sys; sys.setswitchinterval(60)")
        older.env["PYTHONPATH"] = str(older.folder / "site")
    (script,) = OLDER.parent.glob(
        "lib/*/site-packages/accelerate/test_utils/scripts/test_script.py"
    )
    assert_ran_on_xla(older("launch", "--virtual", kind, script, timeout=600).stdout, devices)


def test_accelerates_own_launcher_passes_on_a_virtual_host(older):
    result = older("exec", "--virtual", "v4-8", "--", "accelerate", "test", timeout=600)
    assert_ran_on_xla(result.stdout, 4)
    assert "Test is a success!" in result.stdout


def test_the_current_release_passes_every_check_that_can_pass_on_a_tpu(slicerun):
    wanted = {
        "init_state_check()": "passed",
        "process_execution_check()": "passed",
        "test_split_between_processes_nested_dict()": "passed",
        "test_split_between_processes_evenly()": "passed",
        "rng_sync_check()": "passed",
        "dl_preparation_check()": "passed",
        "check_seedable_sampler_in_batch_sampler_shard()": "passed",
        "test_trigger()": "passed",
        # These three fail in Accelerate's own code. When one passes, the manual is out of date.
        "test_split_between_processes_list()": "gather objects in TPU is not supported",
        "training_check(False)": "Did not obtain the same model on CPU or distributed training.",
        "training_check(True)": "fp16 mixed precision is not supported on 'xla'.",
    }
    result = slicerun("launch", "--virtual", "v4-8", SCRIPTS / "accelerate_checks.py", *wanted)
    assert results(result) == [wanted] * 4
