"""A job outlives trouble with its logs."""

import os
import re
import resource
import select
import signal
import subprocess
import time

from processes import read_lines, wait_until


def test_a_log_that_blocks_stops_no_heartbeats(slicerun, hosts):
    script = "[ $TORCHELASTIC_RESTART_COUNT = 1 ] && { seq 20000; sleep 6; exit; }; echo up; "
    script += f"until [ -e {slicerun.folder}/go ]; do sleep 0.05; done; exit 3"
    flags = "--cpu", "--host-timeout", 1, "--max_restarts", 1, "--log_dir", "logs"
    words = "launch", *hosts.flags, *flags, "--no_python", "sh", "-c", script
    job = slicerun.start(*words, stdout=subprocess.DEVNULL)
    logs = slicerun.folder / "logs"
    wait_until(lambda: sum(bool(log.read_text()) for log in logs.glob("*/w*.log")) == 3)
    (log,) = logs.glob("*/w0.log")
    log.unlink()
    os.mkfifo(log)  # the restart fills it
    with open(os.open(log, os.O_RDWR | os.O_NONBLOCK), "rb", buffering=0) as pipe:
        slicerun.write("go", "")
        assert select.select([pipe], [], [], 60)[0]
        time.sleep(5)
        wait_until(lambda: not pipe.read(1 << 20) and job.poll() is not None)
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
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, limits)
    slicerun.write("freed", "")
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 7
    assert "the log, which has a gap, is" in messages
    before, lost, after = re.split(r"\nslicerun: warning: a gap of (\d+) .*\n", log.read_text())
    assert (before, int(lost), after) == (whole[:100], len(whole) - 100, "last words\n")
