"""Serves one process of the slice. One thread reads its requests, and never waits for a result."""

from __future__ import annotations

import contextlib
import functools
import queue
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from . import hlo, wire
from .backend import Backend, Executable, Source
from .buffer import SUCCEEDED, Buffer, Outcome
from .channel import Bytes, Channel, as_bytes
from .core import aligned_bytes
from .crossing import Route
from .hlo import ArrayShape
from .rewrite import HostCall
from .wire import Code, DeviceError, Fields, Message

_LAUNCH = struct.Struct("<QQIQ")


def _shape(fields: Fields) -> ArrayShape:
    return ArrayShape(hlo.BY_PJRT_TYPE[fields.u32()], fields.u64_list(), ())


def _route(fields: Fields) -> Route:
    return Route(fields.u32(), fields.u32(), fields.u64())


class Connection:
    def __init__(self, channel: Channel, ranks: Sequence[int], backend: Backend) -> None:
        self._channel = channel
        self._ranks = ranks
        self._backend = backend
        self._compiler = ThreadPoolExecutor(len(ranks), "compiler")
        self._handles: dict[int, Any] = {}
        self._host_answers: dict[int, queue.SimpleQueue[tuple[str, Bytes]]] = {
            rank: queue.SimpleQueue() for rank in ranks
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
        for answers in self._host_answers.values():
            answers.put(("the process has exited", aligned_bytes(0)))
        self._backend.leave(self._ranks)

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
        source = Source(fields.string(), fields.blob(), fields.blob(), fields.blob())

        def compile_program() -> None:
            try:
                source.check()
                program = self._backend.compile(self._ranks, request, source)
            except Exception as error:
                self._fail(request, error)
            else:
                self._handles[request] = program
                self._channel.send(Message.DONE, wire.u64(request), program.description)

        self._compiler.submit(compile_program)

    def _on_save(self, fields: Fields) -> None:
        request = fields.u64()
        program: Executable = self._handles[fields.u64()]

        def save() -> None:
            try:
                self._channel.send(Message.DONE, wire.u64(request), wire.blob(program.save()))
            except Exception as error:
                self._fail(request, error)

        self._compiler.submit(save)

    def _on_write(self, fields: Fields) -> None:
        handle, rank, shape = fields.u64(), fields.u32(), _shape(fields)
        data = self._channel.read_data(fields.u64())
        self._handles[handle] = Buffer(SUCCEEDED, self._backend.write(rank, shape, data))

    def _on_read(self, fields: Fields) -> None:
        request, buffer = fields.u64(), self._buffer(fields.u64())

        # Runs as the result is set, and so before any later launch can take it as a donation.
        def answer() -> None:
            try:
                kind, data = self._backend.read(buffer)
                self._channel.send(kind, wire.u64(request), data=data)
            except Exception as error:
                self._fail(request, error)

        buffer.outcome.then(answer)

    def _on_copy(self, fields: Fields) -> None:
        request, handle, rank = fields.u64(), fields.u64(), fields.u32()
        source = self._buffer(fields.u64())
        source.outcome.then(self._filler(request, handle, lambda: self._backend.copy(rank, source)))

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
        self._backend.send(_route(fields), source)

        def answer() -> None:
            if source.outcome.error:
                self._fail(request, source.outcome.error)
            else:
                self._channel.send_done(request)

        source.outcome.then(answer)

    def _on_receive(self, fields: Fields) -> None:
        request, handle = fields.u64(), fields.u64()
        arrival, unpack = self._backend.receive(_route(fields), _shape(fields))
        arrival.then(self._filler(request, handle, unpack))

    def _on_execute(self, fields: Fields) -> None:
        request, handle, rank, first_output = fields.unpack(_LAUNCH)
        handles = self._handles
        program: Executable = handles[handle]
        arguments = [handles.get(each) or self._buffer(each) for each in fields.u64_list()]
        kept = fields.u32_list()
        outcome = Outcome()
        outputs = [Buffer(outcome) for _ in range(program.output_count)]
        handles.update(enumerate(outputs, first_output))

        def launch() -> None:
            try:
                call_host = functools.partial(self._call_host, request, rank)
                results = program.run(rank, arguments, kept, call_host)
            except Exception as error:
                self._fail(request, error)
                outcome.settle(DeviceError.of(error))
            else:
                for output, array in zip(outputs, results, strict=True):
                    output.array = array
                self._channel.send_done(request)  # before any reader of the results is answered
                outcome.settle()

        self._backend.post(rank, launch)

    def _on_free(self, fields: Fields) -> None:
        for handle in fields.u64_list():
            self._handles.pop(handle, None)

    def _call_host(
        self, request: int, rank: int, call: HostCall, operands: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        """The last operand and the last result are the token that orders the calls."""
        address = wire.u64(request) + wire.u64(call.channel)
        if call.result is None:
            self._channel.send(Message.HOST_SEND, address, data=as_bytes(operands[0]))
        else:
            size = call.result.size * call.result.dtype.itemsize
            self._channel.send(Message.HOST_RECV, address, wire.u64(size))
        problem, data = self._host_answers[rank].get()
        if problem:
            raise DeviceError(Code.INTERNAL, problem)
        if call.result is None:
            return (operands[-1],)
        return data.view(call.result.dtype).reshape(call.result.shape), operands[-1]

    def _on_host_data(self, fields: Fields) -> None:
        rank, problem = fields.u32(), fields.string()
        self._host_answers[rank].put((problem, self._channel.read_data(fields.u64())))
