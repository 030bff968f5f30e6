"""A job that is killed and resumed equals one that was not, on hosts that share no disk."""

from pathlib import Path

import pytest

from comparison import assert_same_files

pytestmark = pytest.mark.frameworks

ORDINARY = Path(__file__).parent / "ordinary"
POD = "launch", "--virtual", "v4-16"
SCRIPT = ORDINARY / "interrupted.py"


def test_a_resumed_job_equals_one_that_ran_on(slicerun):
    slicerun(*POD, SCRIPT, "straight/{host}")
    assert slicerun(*POD, SCRIPT, "resumed/{host}", 4, status=None).returncode != 0
    assert not list(slicerun.folder.glob("resumed/*/model.safetensors"))
    job = slicerun(*POD, SCRIPT, "resumed/{host}")
    for host in 0, 1:
        assert job.stdout.count(f"resuming from resumed/{host}/checkpoint-2") == 4
    assert_same_files(slicerun.folder / "resumed", slicerun.folder / "straight", tolerance=0)


def test_without_the_repairs_only_one_host_could_resume(slicerun):
    skipped = "--skip-repairs", "trainer-disks,state-disks"
    job = slicerun(*POD, *skipped, SCRIPT, "{host}", status=1)
    assert len(list(slicerun.folder.glob("[01]/checkpoint-2/model.safetensors"))) == 1
    assert "load_state" in job.stderr
    assert "No such file or directory" in job.stderr
