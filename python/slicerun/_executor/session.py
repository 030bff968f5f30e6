"""Serves one slice from the moment that all its processes have joined until they have all gone."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, NoReturn

from jaxlib.mlir.dialects import stablehlo

from . import wire
from .backend import Backend
from .channel import Channel
from .connection import Connection
from .wire import DeviceError, Message

_REHEARSAL_VARIABLE = "SLICERUN_REHEARSAL"


class Member(NamedTuple):
    fd: int
    worker: int
    ranks: list[int]

    @classmethod
    def parse(cls, argument: str) -> Member:
        fd, worker, *ranks = map(int, argument.split(","))
        return cls(fd, worker, ranks)


def _die_of(error: BaseException | None) -> NoReturn:
    """The pod passes the end of this log on. An orderly exit would bury it under jaxlib's abort."""
    traceback.print_exception(error)
    os._exit(1)


def serve(timeout: float, members: Sequence[Member]) -> NoReturn:
    sys.excepthook = lambda _kind, error, _traceback: _die_of(error)
    threading.excepthook = lambda failure: _die_of(failure.exc_value)
    workers = {rank: member.worker for member in members for rank in member.ranks}
    owners: dict[int, Channel] = {}

    def note(rank: int, text: str) -> None:
        owners[rank].send(Message.NOTE, wire.string(text))

    def halt(error: DeviceError) -> None:
        for channel in set(owners.values()):
            channel.send(Message.HALT, error.encode())

    backend: Backend  # importing one adds its pass to the compiler
    if folder := os.environ.get(_REHEARSAL_VARIABLE):
        from .rehearsal.backend import Rehearsal

        backend = Rehearsal(Path(folder), list(workers), note)
    else:
        from .gate import Gate
        from .running import Running

        backend = Running(len(workers), Gate(workers, timeout, note, halt))
    version = [wire.u32(int(part)) for part in stablehlo.get_current_version().split(".")]
    readers = []
    for member in members:
        channel = Channel(member.fd, wire.frame(Message.READY, wire.items(version)))
        connection = Connection(channel, member.ranks, backend)
        owners.update(dict.fromkeys(member.ranks, channel))
        readers.append(threading.Thread(target=connection.serve))

    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    os._exit(0)  # a core may still be running a program, which nothing can interrupt
