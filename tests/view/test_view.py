"""The live view, as a terminal emulator shows it. Jobs run side by side, to save time."""

import contextlib
import re
import signal
import sys

import pyte
import pytest

from conftest import Slicerun
from processes import read_until
from terminal import Screen

POD = ("launch", "--virtual", "v4-16", "--process-model", "host")
RUNNING = "workers 0-1: running"
WAITS = (
    *("--no_python", "sh", "-c"),
    "echo before; until [ -e go ]; do sleep 0.05; done; echo after; exit ${STATUS:-0}",
)

# Plays the tracer's part in a struct trace_memory: 50 steps a second, once the TPU has opened.
TRACED = """
import mmap, os, time
CLAIMED, PID, DEVICES, OPENING, HBM_IN_USE, HBM_LIMIT, STEPS = 2, 3, 5, 11, 14, 16, 81
with open(os.environ["SLICERUN_TRACE_MEMORY"], "r+b") as file:
    words = memoryview(mmap.mmap(file.fileno(), 4096)).cast("Q")
worker = int(os.environ["TPU_WORKER_ID"])
words[PID], words[CLAIMED], words[OPENING] = os.getpid(), 1, 1
while str(worker) == os.environ.get("LATE") and not os.path.exists("join"):
    time.sleep(0.05)
words[OPENING], words[DEVICES] = 0, 4
words[HBM_IN_USE], words[HBM_LIMIT] = (worker + 2) << 30, 32 << 30
start = time.monotonic()
while not os.path.exists("go"):
    words[STEPS] = int((time.monotonic() - start) * 50)
    time.sleep(0.02)
"""


def traced(slicerun):
    return *POD, "--trace", "--no_python", sys.executable, slicerun.write("traced.py", TRACED)


@pytest.fixture(scope="module", autouse=True)
def piped(tmp_path_factory):
    """Its first plain line takes ten seconds, which pass during the other tests."""
    with contextlib.closing(Slicerun(tmp_path_factory.mktemp("piped"))) as slicerun:
        yield slicerun, slicerun.start(*traced(slicerun), env={"LATE": "1"})


def assert_clean(screen):
    assert not [row for row in screen.rows if re.match(r"slicerun \d|  worker", row)]
    assert screen.display.cursor.x == 0
    assert screen.display.cursor.attrs == screen.display.default_char
    assert pyte.modes.DECAWM in screen.display.mode


def test_every_ending_leaves_the_output_and_nothing_else(slicerun):
    with contextlib.ExitStack() as stack:
        screens = [
            stack.enter_context(Screen(slicerun, *POD, *WAITS, env={"STATUS": status}))
            for status in "0300"
        ]
        for screen in screens:
            screen.await_text(RUNNING)
        good, failed, interrupted, quit = screens
        interrupted.type("\x03")
        assert interrupted.finish() == 130
        quit.type("\x1c")
        assert quit.finish() == -signal.SIGQUIT
        slicerun.write("go", "")
        assert (good.finish(), failed.finish()) == (0, 3)
    for screen in screens:
        assert_clean(screen)
        assert {"[w0] before", "[w1] before"} <= set(screen.rows)
    assert sorted(good.rows[-2:]) == ["[w0] after", "[w1] after"]


def test_it_follows_the_terminals_size_and_can_be_turned_off(slicerun):
    with (
        Screen(slicerun, *POD, "--quiet", *WAITS) as quiet,
        Screen(slicerun, *POD, *WAITS, env={"TERM": "dumb"}) as dumb,
        Screen(slicerun, *POD, *WAITS, size=(8, 16), env={"NO_COLOR": "1"}) as small,
    ):
        small.await_rows(lambda rows: rows[-1:] == ["  workers 0-1..."])
        small.resize(8, 60)
        small.await_text(RUNNING)
        small.resize(8, 12)
        small.await_rows(lambda rows: rows[-2:] == ["slicerun ...", "  workers..."])
        slicerun.write("go", "")
        assert [screen.finish() for screen in (small, quiet, dumb)] == [0, 0, 0]
    assert sorted(row[5:] for row in small.rows[-4:]) == ["after", "after", "before", "before"]
    assert not re.search(rb"\x1b\[\d*m", small.output)
    assert b"\x1b" not in quiet.output + dumb.output


def test_a_traced_job_shows_who_is_joining_and_then_its_pace(slicerun):
    with Screen(slicerun, *traced(slicerun), env={"LATE": "1"}) as screen:
        screen.await_text("1 of 2 ranks joined")
        screen.await_text("worker 1: joining")
        slicerun.write("join", "")
        screen.await_rows(lambda rows: re.search(r"0-1: running.* steps/s, HBM 3.00G", rows[-1]))
        slicerun.write("go", "")
        assert screen.finish() == 0
    assert_clean(screen)


def test_it_shows_the_hosts_that_have_not_answered(slicerun):
    config = slicerun.write("ssh_config", "ProxyCommand sh -c 'cat 3>&1 >/dev/null'\n")
    flags = "--hosts", "host0,host1", "--ssh-config", config
    with Screen(slicerun, "exec", *flags, "--", "true") as screen:
        screen.await_text("workers 0-1: connecting")
        screen.type("\x03")
        assert screen.finish() == 130
    assert_clean(screen)


def test_off_a_terminal_it_is_plain_lines(piped):
    slicerun, job = piped
    messages = read_until(job, "1 of 2 ranks joined; worker 1: joining; worker 0: running")
    rate = re.search(r"running, step \d+, ([\d.]+) steps/s, HBM 2.00G of 32.00G\n", messages)
    assert rate and 25 < float(rate[1]) < 100, messages
    slicerun.write("join", "")
    messages += read_until(job, "all 2 ranks have joined")
    slicerun.write("go", "")
    assert "\x1b" not in messages + job.communicate(timeout=60)[1]
    assert job.returncode == 0
