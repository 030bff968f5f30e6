"""`jobs` and `stop` where the launcher's pid means nothing, or the home has no room."""

import os
import signal
import subprocess

import pytest

from processes import kill_marked, marked, parent, wait_until

pytestmark = pytest.mark.system

LAUNCH = ("launch", "--detach", "--cpu", "--no_python", "sh", "-c", "echo $PPID; exec sleep 300")


@pytest.fixture(autouse=True)
def mark(slicerun):
    slicerun.env["MARK"] = slicerun.env["TMPDIR"] = mark = str(slicerun.folder)
    yield mark
    kill_marked(mark)


def contained(slicerun, script):
    """$0 is slicerun, and the other arguments are those of a launch."""
    command = "unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", script, slicerun.path
    options = {"env": slicerun.env, "cwd": slicerun.folder, "text": True, "timeout": 60}
    return subprocess.run([*command, *LAUNCH], capture_output=True, check=False, **options)


def test_a_job_is_stopped_from_a_container_that_can_only_read(slicerun, mark):
    slicerun(*LAUNCH)
    wait_until(lambda: slicerun("logs").stdout)
    result = contained(slicerun, 'mount -o bind,ro .state .state; "$0" jobs; "$0" stop')
    assert " running " in result.stdout
    assert "has stopped with status 143" in result.stderr
    wait_until(lambda: not marked(mark))


def test_stop_fails_if_it_cannot_reach_the_launcher(slicerun):
    slicerun(*LAUNCH)
    agent = int(wait_until(lambda: slicerun("logs").stdout))
    os.kill(parent(parent(agent)), signal.SIGSTOP)
    result = contained(slicerun, '"$0" stop')
    assert result.returncode == 1
    assert "its launcher does not answer" in result.stderr


def test_a_job_with_a_full_home_is_stopped(slicerun):
    fill = "mkdir .state; mount -t tmpfs -o size=16k none .state; ! cat /dev/zero > .state/fill"
    result = contained(slicerun, f'{fill}; job=$("$0" "$@"); "$0" stop $job; "$0" jobs')
    assert "has stopped" in result.stderr
    assert len(result.stdout.splitlines()) == 2
