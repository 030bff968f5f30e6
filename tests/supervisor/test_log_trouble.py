"""A job outlives trouble with its logs."""

import os
import re
import resource
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from processes import read_lines, read_until, wait_until


def test_a_log_that_blocks_stops_no_heartbeats(slicerun, hosts):
    script = "[ $TORCHELASTIC_RESTART_COUNT = 1 ] && exit; echo up; "
    script += f"until [ -e {slicerun.folder}/go ]; do sleep 0.05; done; exit 3"
    flags = "--cpu", "--host-timeout", 1, "--max_restarts", 1, "--log_dir", "logs"
    words = "launch", *hosts.flags, *flags, "--no_python", "sh", "-c", script
    job = slicerun.start(*words, stdout=subprocess.DEVNULL)
    logs = slicerun.folder / "logs"
    wait_until(lambda: sum(bool(log.read_text()) for log in logs.glob("*/w*.log")) == 3)
    (log,) = logs.glob("*/w0.log")
    os.mkfifo(logs / "pipe")
    slicerun.write("go", "")
    read_until(job, "restart 1 of 1")
    (logs / "pipe").rename(log)  # the restart cannot even open it
    time.sleep(5.5)
    with open(os.open(log, os.O_RDWR), "rb"):
        job.wait(60)
    assert job.returncode == 0, job.stderr.read()


def test_a_log_goes_on_after_a_full_disk_and_marks_its_gap(slicerun):
    script = "gate() { until [ -e $1 ]; do sleep 0.05; done; }; "
    script += "echo first; gate full; seq 5000; gate freed; echo last words; exit 7"
    job = slicerun.start(
        *("launch", "--cpu", "--log_dir", "logs", "--no_python", "sh", "-c", script),
        preexec_fn=lambda: signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    read_lines(job, 1)
    (log,) = slicerun.folder.glob("logs/*/w0.log")
    wait_until(log.read_text)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (100, limits[1]))
    slicerun.write("full", "")
    whole = "first\n" + "".join(read_lines(job, 5000))
    read_until(job, "that log will have a gap")
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, limits)
    slicerun.write("freed", "")
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 7
    assert "the log, which has a gap, is" in messages
    before, lost, after = re.split(r"\nslicerun: warning: a gap of (\d+) .*\n", log.read_text())
    assert (before, after) == (whole[:100], f"{whole}last words\n"[100 + int(lost) :])


def start_to_restart(slicerun, script, **options):
    """Gives the job and its log. The script runs in the restart, which the file `go` brings."""
    first = "echo up; until [ -e go ]; do sleep 0.05; done; exit 3"
    script = f"[ $TORCHELASTIC_RESTART_COUNT = 1 ] || {{ {first}; }}; {script}"
    flags = "--cpu", "--max_restarts", 1, "--log_dir", "logs", "--no_python"
    job = slicerun.start("launch", *flags, "sh", "-c", script, **options)
    read_lines(job, 1)
    return job, next(slicerun.folder.glob("logs/*/w0.log"))


def test_a_job_whose_log_blocks_can_be_stopped(slicerun):
    job, log = start_to_restart(slicerun, "seq 30000; echo $$; exec sleep 300")
    log.unlink()
    os.mkfifo(log)
    with open(os.open(log, os.O_RDWR), "rb"):
        slicerun.write("go", "")
        rank = Path("/proc", read_lines(job, 30001)[-1].strip())
        assert "has stopped with status 143" in slicerun("stop", timeout=60).stderr
    assert not rank.exists()
    assert "logs are incomplete" in job.stderr.read()


@pytest.mark.parametrize("can_return", [True, False])
def test_a_job_restarts_whatever_became_of_its_folder(slicerun, can_return):
    job, log = start_to_restart(slicerun, "echo again")
    shutil.rmtree(slicerun.folder / "logs")
    if not can_return:
        slicerun.write("logs", "")
    slicerun.write("go", "")
    output, messages = job.communicate(timeout=60)
    assert (job.returncode, output) == (0, "again\n"), messages
    assert log.read_text() == output if can_return else "will have a gap" in messages


@pytest.mark.parametrize(("is_freed", "status"), [(True, 0), (False, 1)])
def test_a_job_outlives_a_full_disk_behind_its_standard_output(slicerun, is_freed, status):
    script = "gate() { until [ -e $1 ]; do sleep 0.05; done; }; "
    script += "echo first; gate full; seq 5000; gate freed; touch finished"
    path = slicerun.folder / "nohup.out"
    with path.open("w") as output:
        job = slicerun.start("launch", "--cpu", "--no_python", "sh", "-c", script, stdout=output)
    wait_until(path.read_text)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (1000, limits[1]))
    slicerun.write("full", "")
    read_until(job, "cannot write standard output")
    if is_freed:
        resource.prlimit(job.pid, resource.RLIMIT_FSIZE, limits)
    slicerun.write("freed", "")
    assert job.wait(60) == status
    assert (slicerun.folder / "finished").exists()
    assert ("warning: a gap of" in path.read_text()) == is_freed
