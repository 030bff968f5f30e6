"""The backend that runs every program, on a core for each device of the slice."""

from __future__ import annotations

import collections
import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .backend import Source
from .buffer import Buffer, Outcome
from .channel import Bytes, as_bytes
from .core import Core, Cores
from .crossing import Crossing, Route
from .gate import Gate
from .hlo import ArrayShape
from .program import Program, Programs
from .rewrite import HostCaller
from .wire import Code, DeviceError, Message


class _Loaded:
    """A program as one process holds it."""

    def __init__(self, program: Program, description: bytes, cores: list[Core], gate: Gate) -> None:
        self.description = description
        self.output_count = program.output_count
        self._program = program
        self._cores = cores
        self._gate = gate
        self._wrappers: dict[int, list[Any]] = collections.defaultdict(list)  # for `Core.run`

    def save(self) -> bytes:
        return self._program.save()

    def run(
        self, rank: int, arguments: list[Buffer], kept: Sequence[int], call_host: HostCaller
    ) -> list[Any]:
        program, core = self._program, self._cores[rank]
        try:
            arrays = [argument.get() for argument in arguments]
            for index in program.donated.intersection(kept) if kept else ():
                arrays[index] = core.put(arguments[index].view().copy())
            core.call_host = call_host
            return core.run(program.on(core), arrays, self._wrappers[rank])
        except Exception as error:
            if program.has_collectives:
                self._gate.halt_for(rank, error)
            raise


class Running:
    def __init__(self, count: int, gate: Gate) -> None:
        self._cores = Cores(count)
        self._programs = Programs(self._cores.all)
        self._gate = gate
        self._crossing = Crossing()
        threading.Thread(target=gate.watch, daemon=True).start()

    def compile(self, ranks: Sequence[int], request: int, source: Source) -> _Loaded:
        cores = self._cores.all
        compiled = self._programs.compile([cores[rank] for rank in ranks], *source)
        return _Loaded(*compiled, cores, self._gate)

    def post(self, rank: int, task: Callable[[], None]) -> None:
        self._cores.all[rank].tasks.post(task)

    def write(self, rank: int, shape: ArrayShape, data: Bytes) -> Any:
        return self._cores.all[rank].put(shape.view(data))

    def read(self, source: Buffer) -> tuple[Message, Bytes]:
        return Message.DONE, as_bytes(source.view())

    def copy(self, rank: int, source: Buffer) -> Any:
        return self._cores.all[rank].put(source.view().copy())

    def send(self, route: Route, source: Buffer) -> None:
        parcel = self._crossing.send(route)

        def pack() -> None:
            try:
                parcel.set_result(source.view().copy())
            except Exception as error:
                parcel.set_exception(error)

        source.outcome.then(pack)

    def receive(self, route: Route, shape: ArrayShape) -> tuple[Outcome, Callable[[], Any]]:
        parcel = self._crossing.receive(route)

        def unpack() -> Any:
            array = parcel.result()
            if (array.dtype, array.shape) != (shape.element.dtype, shape.sizes):
                raise DeviceError(
                    Code.FAILED_PRECONDITION,
                    f"Mismatched cross-host transfer: device {route.source} sent {array.dtype}"
                    f"{list(array.shape)}, and device {route.target} expects "
                    f"{np.dtype(shape.element.dtype)}{list(shape.sizes)}.",
                )
            return self._cores.all[route.target].put(array)

        arrival = Outcome()  # a future keeps its callbacks for ever, and they would keep the array
        parcel.add_done_callback(lambda _: arrival.settle())
        return arrival, unpack

    def leave(self, ranks: Sequence[int]) -> None:
        self._crossing.leave(ranks)
        for rank in ranks:
            self.post(rank, functools.partial(self._gate.leave, rank))
