"""The one file to which all tasks add their results and exceptions.

Both ends are the same copy of this package, and the file lasts for one call, so it has no version.
"""

from __future__ import annotations

import enum
import fcntl
import os
import struct
from typing import IO, NamedTuple

_HEADER = struct.Struct("=4q")  # attempt, kind, rank, size


class Kind(enum.IntEnum):
    STARTED = 0
    RETURNED = 1
    RAISED = 2


class Reply(NamedTuple):
    attempt: int
    kind: Kind
    rank: int
    data: bytes


def append(path: str, kind: Kind, rank: int = 0, data: bytes = b"") -> None:
    attempt = int(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"))
    with open(path, "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0, os.SEEK_END)
        file.write(_HEADER.pack(attempt, kind, rank, len(data)))
        # With its room taken first, a task that is killed half-way spoils no later reply.
        file.truncate(file.tell() + len(data))
        file.write(data)


def read_last_attempt(file: IO[bytes]) -> list[Reply]:
    replies = []
    while len(header := file.read(_HEADER.size)) == _HEADER.size:
        attempt, kind, rank, size = _HEADER.unpack(header)
        replies.append(Reply(attempt, Kind(kind), rank, file.read(size)))
    return [reply for reply in replies if reply.attempt == replies[-1].attempt]
