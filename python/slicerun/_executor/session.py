"""Serves one slice from the moment that all its processes have joined until they have all gone."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from jaxlib.mlir.dialects import stablehlo

from . import wire
from .channel import Channel
from .connection import Connection
from .core import Cores
from .crossing import Crossing
from .gate import Gate
from .program import Programs
from .wire import DeviceError, Message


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
    cores = Cores(len(workers))
    owners: dict[int, Channel] = {}

    def note(rank: int, text: str) -> None:
        owners[rank].send(Message.NOTE, wire.string(text))

    def halt(error: DeviceError) -> None:
        for channel in set(owners.values()):
            channel.send(Message.HALT, error.encode())

    gate = Gate(workers, timeout, note, halt)
    programs, crossing = Programs(cores.all), Crossing()
    version = [wire.u32(int(part)) for part in stablehlo.get_current_version().split(".")]
    readers = []
    for member in members:
        owned = [cores.all[rank] for rank in member.ranks]
        channel = Channel(member.fd, wire.frame(Message.READY, wire.items(version)))
        connection = Connection(channel, owned, programs, gate, crossing)
        owners.update(dict.fromkeys(member.ranks, channel))
        readers.append(threading.Thread(target=connection.serve))

    threading.Thread(target=gate.watch, daemon=True).start()
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    os._exit(0)  # a core may still be running a program, which nothing can interrupt
