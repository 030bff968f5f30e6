"""Accelerate's own tests, unmodified. The older release goes with torch_xla 2.5."""

import os
import sys
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
TEST_SCRIPT = "accelerate.test_utils.scripts.test_script"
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
    (script,) = OLDER.parent.glob(
        "lib/*/site-packages/accelerate/test_utils/scripts/test_script.py"
    )
    assert_ran_on_xla(older("launch", "--virtual", kind, script, timeout=600).stdout, devices)


def test_accelerates_own_launcher_passes_on_a_virtual_host(older):
    result = older("exec", "--virtual", "v4-8", "--", "accelerate", "test", timeout=600)
    assert_ran_on_xla(result.stdout, 4)
    assert "Test is a success!" in result.stdout


def test_the_current_release_passes_whole_with_two_ranks(slicerun):
    flags = "--virtual", "v4-8", "--num_processes", 2
    assert_ran_on_xla(slicerun("launch", *flags, "-m", TEST_SCRIPT).stdout, 2)


def test_with_four_it_passes_all_but_a_check_that_fails_on_four_cpus_too(slicerun):
    """That one splits two rows, and expects the second on every rank but the first."""
    script = SCRIPTS / "accelerate_checks.py"
    on_cpu = slicerun("launch", "--cpu", "--num_processes", 4, "-m", TEST_SCRIPT, status=1)
    assert "in test_split_between_processes_tensor" in on_cpu.stderr
    on_tpu = slicerun("launch", "--virtual", "v4-8", script, "test_split_between_processes_tensor")
    assert_ran_on_xla(on_tpu.stdout, 4)
