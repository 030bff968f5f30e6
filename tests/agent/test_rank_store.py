"""TorchTPU's file in /dev/shm goes with its job. test_torch_tpu_tools.py has the real one."""

import os
import signal
import time
from pathlib import Path

import pytest

STORE = "/dev/shm/torch_tpu_pg_store_{}"
# A task's parent is the agent's server, and a rank that it spawns has the task for its parent.
SCRIPT = f"""\
import os, time
for parent in os.getppid(), os.getpid():
    open({STORE!r}.format(parent), "w").close()
print(os.getppid(), os.getpid(), flush=True)
time.sleep(600)
"""


@pytest.fixture
def anothers():
    path = Path(STORE.format(os.getpid()))
    path.touch()
    yield path
    path.unlink()


@pytest.mark.parametrize("victim", ["task", "server", "guardian", "launcher"])
def test_the_files_of_a_killed_job_are_removed_and_no_others(slicerun, anothers, victim):
    job = slicerun.start("launch", "--cpu", slicerun.write("t.py", SCRIPT))
    server, task = map(int, job.stdout.readline().split())
    guardian = int(Path(f"/proc/{server}/stat").read_text().rpartition(")")[2].split()[1])
    stores = [Path(STORE.format(pid)) for pid in (server, task)]
    assert all(store.exists() for store in stores)

    pids = {"task": task, "server": server, "guardian": guardian, "launcher": job.pid}
    os.kill(pids[victim], signal.SIGKILL)
    deadline = time.monotonic() + 120
    while any(store.exists() for store in stores) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(store.exists() for store in stores)
    assert anothers.exists()
