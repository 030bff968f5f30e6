"""The watchdog, on ranks that need no framework."""

import os
import re
import signal

import pytest

from processes import read_until, wait_until

# Rank 2 stays away; the others are in a call that the watchdog knows for a wait.
STRAY = """
import os, threading, time
class Work:
    wait = threading.Lock().acquire
def collective():
    Work.wait()
    Work.wait()
def load_data():
    while not os.path.exists("go-on"):
        time.sleep(0.2)
load_data() if os.environ["RANK"] == "2" else collective()
"""


def launch(slicerun, source, *flags, ranks=4):
    script = slicerun.write("train.py", source)
    return "launch", "--cpu", "--num_processes", ranks, *flags, script.name


def test_the_odd_rank_is_spelled_out_and_the_alike_are_grouped(slicerun):
    result = slicerun(*launch(slicerun, STRAY, "--hang-timeout", 2), status=124)
    assert "ranks 0-1,3 (worker 0) wait for rank 2 (worker 0), which is somewhere" in result.stderr
    assert "train.py:11 in <module>: load_data() if" in result.stderr
    assert "train.py:10 in load_data: time.sleep(0.2)" in result.stderr
    assert result.stderr.count("train.py:7 in collective: Work.wait()") == 1
    assert "boot.py" not in result.stderr


def test_it_works_across_hosts(slicerun, hosts):
    for host in hosts:
        host.write("project/train.py", STRAY)
    result = slicerun(
        *launch(slicerun, STRAY, *hosts.flags, "--hang-timeout", 2, ranks=3), status=124
    )
    assert "ranks 0-1 (workers 0-1) wait for rank 2 (worker 2)" in result.stderr
    wait_until(lambda: not hosts.processes())


def test_by_default_it_only_reports_and_says_when_the_job_goes_on(slicerun):
    source = "import os, time\nwhile not os.path.exists('go-on'): time.sleep(0.2)\n"
    source += "while not os.path.exists('end'): print(); time.sleep(0.1)"
    job = slicerun.start(*launch(slicerun, source, "--hang-warning", 1, ranks=1))
    assert "rank 0 (worker 0) is idle" in read_until(job, "the job goes on")
    slicerun.write("go-on", "")
    assert "no progress" not in read_until(job, "making progress again")
    slicerun.write("end", "")
    assert job.wait() == 0


def test_a_stopped_rank_is_named_though_the_others_are_busy(slicerun):
    busy = "[ $RANK = 1 ] && kill -STOP $$; until [ -e end ]; do sleep 0.1; done"
    flags = "--cpu", "--num_processes", 2, "--hang-warning", 2, "--no_python"
    job = slicerun.start("launch", *flags, "sh", "-c", busy)
    said = read_until(job, "the job goes on")
    assert "rank 1 (worker 0) is stopped" in said
    slicerun.write("end", "")
    os.kill(int(re.search(r"kill -CONT (\d+)", said)[1]), signal.SIGCONT)
    assert job.wait() == 0


@pytest.mark.parametrize(
    "work",
    [
        "sum(range(10**5))",
        "subprocess.run(['true']); time.sleep(0.3)",
        "open('/dev/zero', 'rb').read(1 << 16); time.sleep(0.3)",
        # A long step on a device: a few milliseconds to start it, and then a wait.
        "t = time.thread_time()\n    while time.thread_time() < t + 0.005: pass\n    time.sleep(1)",
    ],
)
def test_silent_work_is_no_hang(slicerun, work):
    source = "import os, subprocess, time\nend = time.monotonic() + 4\n"
    source += (
        f"time.sleep(4 * int(os.environ['RANK']))\nwhile time.monotonic() < end:\n    {work}\n"
    )
    result = slicerun(*launch(slicerun, source, "--hang-timeout", 2, ranks=2))
    assert "no progress" not in result.stderr


def test_a_rank_that_waits_for_a_slow_reader_is_no_hang(slicerun):
    job = slicerun.start(*launch(slicerun, "print('x' * 2**23)", "--hang-timeout", 1, ranks=1))
    with pytest.raises(Exception, match="timed out"):
        job.wait(timeout=4)
    assert "no progress" not in job.communicate()[1]
    assert job.returncode == 0


def test_a_hang_is_restarted_like_a_failure(slicerun):
    source = "import os, time\nif os.environ['TORCHELASTIC_RESTART_COUNT'] == '0': time.sleep(99)"
    result = slicerun(*launch(slicerun, source, "--hang-timeout", 1, "--max_restarts", 1, ranks=1))
    assert "the job hung" in result.stderr
    assert "restart 1 of 1" in result.stderr
