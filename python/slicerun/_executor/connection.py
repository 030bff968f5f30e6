"""Serves one process of the slice. One thread reads its requests, and never waits for a result."""

from __future__ import annotations

import collections
import contextlib
import functools
import queue
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from . import hlo, wire
from .buffer import SUCCEEDED, Buffer, Outcome
from .channel import Bytes, Channel
from .core import Core, aligned_bytes
from .crossing import Crossing, Route
from .gate import Gate
from .program import Program, Programs
from .rewrite import HostCall
from .wire import Code, DeviceError, Fields, Message

_LAUNCH = struct.Struct("<QQIQ")


class _Compiled(NamedTuple):
    program: Program
    wrappers: dict[Core, list[Any]]  # for `Core.run`


def _as_bytes(array: Any) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Connection:
    def __init__(
        self,
        channel: Channel,
        cores: Sequence[Core],
        programs: Programs,
        gate: Gate,
        crossing: Crossing,
    ) -> None:
        self._channel = channel
        self._cores = {core.rank: core for core in cores}
        self._programs = programs
        self._gate = gate
        self._crossing = crossing
        self._compiler = ThreadPoolExecutor(len(cores), "compiler")
        self._handles: dict[int, Any] = {}
        self._host_answers: dict[int, queue.SimpleQueue[tuple[str, Bytes]]] = {
            rank: queue.SimpleQueue() for rank in self._cores
        }

    def serve(self) -> None:
        """Returns when the process has gone. What it had queued still runs, for its peers' sake."""
        handlers: dict[int, Callable[[Fields], None]] = {
            Message.COMPILE: self._on_compile,
            Message.SAVE: self._on_save,
            Message.WRITE: self._on_write,
            Message.READ: self._on_read,
            Message.COPY: self._on_copy,
            Message.SEND: self._on_send,
            Message.RECEIVE: self._on_receive,
            Message.EXECUTE: self._on_execute,
            Message.FREE: self._on_free,
            Message.HOST_DATA: self._on_host_data,
        }
        with contextlib.suppress(EOFError, ConnectionError):
            for kind, payload in self._channel.frames():
                handlers[kind](Fields(payload))
        self._handles.clear()
        self._crossing.leave(self._cores)
        for rank, core in self._cores.items():
            self._host_answers[rank].put(("the process has exited", aligned_bytes(0)))
            core.post(functools.partial(self._gate.leave, rank))

    def _fail(self, request: int, error: BaseException) -> None:
        self._channel.send(Message.FAILED, wire.u64(request), DeviceError.of(error).encode())

    def _buffer(self, handle: int) -> Buffer:
        """A handle can be missing if one thread deletes a buffer while another uses it."""
        buffer: Buffer | None = self._handles.get(handle)
        if buffer is None:
            error = DeviceError(Code.INVALID_ARGUMENT, "Buffer has been deleted or donated.")
            return Buffer(Outcome().settle(error))
        return buffer

    def _on_compile(self, fields: Fields) -> None:
        request = fields.u64()
        source = fields.string(), fields.blob(), fields.blob(), fields.blob()

        def compile_program() -> None:
            try:
                program, description = self._programs.compile(list(self._cores.values()), *source)
            except Exception as error:
                self._fail(request, error)
            else:
                self._handles[request] = _Compiled(program, collections.defaultdict(list))
                self._channel.send(Message.DONE, wire.u64(request), description)

        self._compiler.submit(compile_program)

    def _on_save(self, fields: Fields) -> None:
        request = fields.u64()
        program: Program = self._handles[fields.u64()].program

        def save() -> None:
            try:
                self._channel.send(Message.DONE, wire.u64(request), wire.blob(program.save()))
            except Exception as error:
                self._fail(request, error)

        self._compiler.submit(save)

    def _on_write(self, fields: Fields) -> None:
        handle, core = fields.u64(), self._cores[fields.u32()]
        element, sizes = hlo.BY_PJRT_TYPE[fields.u32()], fields.u64_list()
        array = self._channel.read_data(fields.u64()).view(element.dtype)
        shape = (0,) if element is hlo.TOKEN else sizes
        self._handles[handle] = Buffer(SUCCEEDED, core.put(array.reshape(shape)))

    def _on_read(self, fields: Fields) -> None:
        request, buffer = fields.u64(), self._buffer(fields.u64())

        # Runs as the result is set, and so before any later launch can take it as a donation.
        def answer() -> None:
            try:
                self._channel.send(Message.DONE, wire.u64(request), data=_as_bytes(buffer.view()))
            except Exception as error:
                self._fail(request, error)

        buffer.outcome.then(answer)

    def _on_copy(self, fields: Fields) -> None:
        request, handle, core = fields.u64(), fields.u64(), self._cores[fields.u32()]
        source = self._buffer(fields.u64())
        source.outcome.then(self._filler(request, handle, lambda: core.put(source.view().copy())))

    def _filler(self, request: int, handle: int, make: Callable[[], Any]) -> Callable[[], None]:
        """Makes a buffer, and returns what gives it its array."""
        buffer = self._handles[handle] = Buffer(Outcome())

        def fill() -> None:
            try:
                array = make()
            except Exception as error:
                self._fail(request, error)
                buffer.outcome.settle(DeviceError.of(error))
            else:
                self._channel.send_done(request)
                buffer.array = array
                buffer.outcome.settle()

        return fill

    def _on_send(self, fields: Fields) -> None:
        request, source = fields.u64(), self._buffer(fields.u64())
        parcel = self._crossing.send(Route(fields.u32(), fields.u32(), fields.u64()))

        def post() -> None:
            try:
                array = source.view().copy()
            except Exception as error:
                parcel.set_exception(error)
                self._fail(request, error)
            else:
                parcel.set_result(array)
                self._channel.send_done(request)

        source.outcome.then(post)

    def _on_receive(self, fields: Fields) -> None:
        request, handle = fields.u64(), fields.u64()
        route = Route(fields.u32(), fields.u32(), fields.u64())
        element, sizes = hlo.BY_PJRT_TYPE[fields.u32()], fields.u64_list()
        parcel = self._crossing.receive(route)

        def unpack() -> Any:
            array = parcel.result()
            if (array.dtype, array.shape) != (element.dtype, sizes):
                raise DeviceError(
                    Code.FAILED_PRECONDITION,
                    f"Mismatched cross-host transfer: device {route.source} sent {array.dtype}"
                    f"{list(array.shape)}, and device {route.target} expects "
                    f"{np.dtype(element.dtype)}{list(sizes)}.",
                )
            return self._cores[route.target].put(array)

        fill = self._filler(request, handle, unpack)
        arrival = Outcome()  # a future keeps its callbacks for ever, and they would keep the array
        arrival.then(fill)
        parcel.add_done_callback(lambda _: arrival.settle())

    def _on_execute(self, fields: Fields) -> None:
        request, handle, rank, first_output = fields.unpack(_LAUNCH)
        handles, core = self._handles, self._cores[rank]
        program, wrappers = handles[handle]
        arguments = [handles.get(each) or self._buffer(each) for each in fields.u64_list()]
        kept = fields.u32_list()
        outcome = Outcome()
        outputs = [Buffer(outcome) for _ in range(program.output_count)]
        handles.update(enumerate(outputs, first_output))

        def launch() -> None:
            try:
                arrays = [argument.get() for argument in arguments]
                for index in program.donated.intersection(kept) if kept else ():
                    arrays[index] = core.put(arguments[index].view().copy())
                core.call_host = functools.partial(self._call_host, request, core)
                results = core.run(program.on(core), arrays, wrappers[core])
            except Exception as error:
                if program.has_collectives:
                    self._gate.halt_for(rank, error)
                self._fail(request, error)
                outcome.settle(DeviceError.of(error))
            else:
                for output, array in zip(outputs, results, strict=True):
                    output.array = array
                self._channel.send_done(request)  # before any reader of the results is answered
                outcome.settle()

        core.post(launch)

    def _on_free(self, fields: Fields) -> None:
        for handle in fields.u64_list():
            self._handles.pop(handle, None)

    def _call_host(
        self, request: int, core: Core, call: HostCall, operands: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        """The last operand and the last result are the token that orders the calls."""
        address = wire.u64(request) + wire.u64(call.channel)
        if call.result is None:
            self._channel.send(Message.HOST_SEND, address, data=_as_bytes(operands[0]))
        else:
            size = call.result.size * call.result.dtype.itemsize
            self._channel.send(Message.HOST_RECV, address, wire.u64(size))
        problem, data = self._host_answers[core.rank].get()
        if problem:
            raise DeviceError(Code.INTERNAL, problem)
        if call.result is None:
            return (operands[-1],)
        return data.view(call.result.dtype).reshape(call.result.shape), operands[-1]

    def _on_host_data(self, fields: Fields) -> None:
        rank, problem = fields.u32(), fields.string()
        self._host_answers[rank].put((problem, self._channel.read_data(fields.u64())))
