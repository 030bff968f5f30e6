"""A thousand launches in a row leave nothing behind. Too slow for the sanitized build."""

import os
import random
import signal
import tempfile
import time
from pathlib import Path

import pytest

from processes import kill_marked, marked, read_lines, wait_until

pytestmark = pytest.mark.endurance


LAUNCHES = 1000
MOST_JOB_FOLDERS = 251
CPU = ("launch", "--cpu", "--num_processes", 2, "--no_python")
POD = ("launch", "--virtual", "v4-16", "--no_python")
WITH_A_DAEMON = ("sh", "-c", "setsid sleep 300 & echo; exec sleep 300")
DESCRIPTORS = "ls /proc/self/fd; ls /proc/$PPID/fd | wc -l"


@pytest.fixture
def temporary(slicerun):
    """Short, or a virtual pod would go to /tmp instead."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        slicerun.env.update(TMPDIR=folder, MARK=folder)
        yield Path(folder)
        kill_marked(folder)


def descriptors(slicerun):
    """A worker's, and the number of its agent's."""
    script = f"sleep 0.2; {DESCRIPTORS}"
    return slicerun("launch", "--cpu", "--no_python", "sh", "-c", script).stdout.split()


def kill_a_launch(slicerun, place, dice):
    job = slicerun.start(*place, *WITH_A_DAEMON)
    if dice.random() < 0.5:
        read_lines(job, 1)
    else:
        time.sleep(dice.uniform(0, 0.006))  # somewhere in its start
    job.send_signal(dice.choice([signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]))
    job.communicate(timeout=60)  # which ends only when nothing holds its output open
    assert job.returncode != 0


def test_a_thousand_launches_leak_nothing(slicerun, temporary):
    before = descriptors(slicerun)
    assert before[:-1] == ["0", "1", "2", "3"]  # the last is ls's own
    dice = random.Random(1)
    for number in range(LAUNCHES):
        place = POD if number % 7 == 0 else CPU
        if number % 5 == 0:
            kill_a_launch(slicerun, place, dice)
        elif number % 11 == 0:
            slicerun(*place, "false", status=1)
        else:
            slicerun(*place, "true")

    wait_until(lambda: not marked(temporary), seconds=20)
    assert not list(temporary.iterdir())
    assert os.listdir(slicerun.folder) == [".state"]
    assert len(os.listdir(slicerun.folder / ".state/slicerun/jobs")) <= MOST_JOB_FOLDERS
    assert descriptors(slicerun) == before
