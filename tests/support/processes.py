"""Watches processes from outside. Waits have generous deadlines; nothing here measures speed."""

import contextlib
import os
import re
import signal
import time
from pathlib import Path

LABEL = re.compile(r"^\[(w[\d.,-]+)\] (.*)$", re.DOTALL)


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def _environment(process):
    try:
        return (process / "environ").read_bytes().split(b"\0")
    except OSError:
        return []


def marked(mark):
    """The ids of the live processes that have inherited the variable MARK=mark."""
    wanted = f"MARK={mark}".encode()
    return [int(p.name) for p in Path("/proc").glob("[0-9]*") if wanted in _environment(p)]


def kill_marked(mark):
    for pid in marked(mark):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def parent(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def by_label(output):
    """{"w0.1": [line, ...]}. Every line must have a label."""
    lines = {}
    for line in output.split("\n")[:-1]:
        match = LABEL.match(line)
        assert match, f"a line without a label: {line[:200]!r}"
        lines.setdefault(match[1], []).append(match[2])
    return lines


def read_lines(process, count):
    lines = [process.stdout.readline() for _ in range(count)]
    assert all(lines), process.communicate()[1]
    return lines


def read_until(process, text):
    """Its standard error, up to the line that has `text`."""
    lines = []
    while not lines or text not in lines[-1]:
        lines.append(process.stderr.readline())
        assert lines[-1], "".join(lines)
    return "".join(lines)
