"""Lines to and from the launcher, which src/launch/job.c reads.

ranks TEXT            the ranks that the runtime gave this process
leader                this process is the runtime's first; its host's address goes to all
failed STATUS         the script has failed, though the process may be slow to exit
refused WHAT<tab>HINT the script cannot be run at all
note TEXT             for the user, said once for the whole job
check ...             a result of `slicerun test`
"""

from __future__ import annotations

import contextlib
import os
import sys
from typing import NoReturn

_USAGE_ERROR = 2

_fd = int(os.environ.pop("SLICERUN_STATUS_FD", "-1"))
_owner = os.getpid()
if _fd >= 0:
    os.set_inheritable(_fd, False)


def take_over() -> None:
    """For a fork that has become a worker, with a status descriptor of its own."""
    global _owner  # noqa: PLW0603
    _owner = os.getpid()


def flush_output() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(Exception):
            stream.flush()


def send(line: str) -> bool:
    """Returns whether there was a launcher to tell. A fork of the worker does not speak for it."""
    if os.getpid() != _owner:
        return False
    try:
        os.write(_fd, line.replace("\n", " ").encode(errors="backslashreplace") + b"\n")
    except OSError:
        return False
    return True


def receive() -> str:
    """Blocks for one line; empty if the launcher has gone."""
    line = b""
    with contextlib.suppress(OSError):
        while (byte := os.read(_fd, 1)) not in (b"", b"\n"):
            line += byte
    return line.decode()


def refuse(problem: str, hint: str) -> NoReturn:
    if not send(f"refused {problem}\t{hint}"):
        print(f"{problem}; {hint}", file=sys.stderr)
    sys.exit(_USAGE_ERROR)
