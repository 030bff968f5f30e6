"""Serves one process of the slice.

One thread reads its requests and never waits for a result; another writes the answers.
"""

from __future__ import annotations

import contextlib
import functools
import io
import queue
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import hlo, wire
from .core import Core, aligned_bytes
from .crossing import Crossing, Route
from .gate import Gate
from .program import Program, Programs
from .rewrite import HostCall
from .wire import Code, DeviceError, Fields, Message

_READ_BUFFER = 1 << 16
_SEND_BUFFER = 1 << 20  # as in src/virtual/plugin/join.c
_Bytes = NDArray[np.uint8]


class Buffer:
    """An array that may not have been computed yet."""

    __slots__ = ("array", "ready")

    def __init__(self, ready: Future[None], array: Any = None) -> None:
        self.ready = ready
        self.array = array

    def get(self) -> Any:
        if self.array is None:
            self.ready.result()
        return self.array


_READY: Future[None] = Future()
_READY.set_result(None)


def _as_bytes(array: Any) -> _Bytes:
    """A view. While it lives, jaxlib copies the array if a program would overwrite it."""
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Connection:
    def __init__(
        self, fd: int, cores: Sequence[Core], programs: Programs, gate: Gate, crossing: Crossing
    ) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.setblocking(True)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._send_lock = threading.Lock()
        self._stream = io.BufferedReader(io.FileIO(fd, closefd=False), _READ_BUFFER)
        self._cores = {core.rank: core for core in cores}
        self._programs = programs
        self._gate = gate
        self._crossing = crossing
        self._compiler = ThreadPoolExecutor(len(cores), "compiler")
        self._handles: dict[int, Any] = {}
        self._outbox: queue.SimpleQueue[tuple[bytes, _Bytes | None]] = queue.SimpleQueue()
        self._host_answers: dict[int, queue.SimpleQueue[tuple[str, _Bytes]]] = {
            rank: queue.SimpleQueue() for rank in self._cores
        }
        threading.Thread(target=self._write_answers, daemon=True).start()

    def send(self, kind: Message, *fields: bytes, data: _Bytes | None = None) -> None:
        if data is not None:
            fields += (wire.u64(data.size),)
        self._outbox.put((wire.frame(kind, *fields), data))

    def serve(self) -> None:
        """Returns when the process has gone. What it had queued still runs, for its peers' sake."""
        handlers: dict[Message, Callable[[Fields], None]] = {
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
            while True:
                kind, fields = wire.read_frame(self._stream)
                handlers[kind](fields)
        self._handles.clear()
        self._crossing.leave(self._cores)
        for rank, core in self._cores.items():
            self._host_answers[rank].put(("the process has exited", aligned_bytes(0)))
            core.post(functools.partial(self._gate.leave, rank))

    def _write_answers(self) -> None:
        while True:
            frame, data = self._outbox.get()
            with self._send_lock, contextlib.suppress(ConnectionError):
                self._socket.sendall(frame)
                if data is not None:
                    self._socket.sendall(data.data)
            del data

    def _send_done(self, request: int) -> None:
        """Waking the writer costs more than a small launch, so it is left for a busy socket."""
        frame = wire.frame(Message.DONE, wire.u64(request))
        if self._outbox.empty() and self._send_lock.acquire(blocking=False):
            try:
                self._socket.send(frame, socket.MSG_DONTWAIT)  # so short a frame is never split
                return
            except OSError:
                pass
            finally:
                self._send_lock.release()
        self._outbox.put((frame, None))

    def _read_data(self, fields: Fields) -> _Bytes:
        data = aligned_bytes(fields.u64())
        if self._stream.readinto(data.data) < data.size:
            raise EOFError
        return data

    def _fail(self, request: int, error: BaseException) -> None:
        self.send(Message.FAILED, wire.u64(request), DeviceError.of(error).encode())

    def _settle(self, request: int, ready: Future[None], work: Callable[[], None]) -> None:
        """`work` reports its own success."""
        try:
            work()
        except Exception as error:
            ready.set_exception(DeviceError.of(error))
            self._fail(request, error)
        else:
            ready.set_result(None)

    def _buffer(self, handle: int) -> Buffer:
        """A handle can be missing if one thread deletes a buffer while another uses it."""
        buffer = self._handles.get(handle)
        if not isinstance(buffer, Buffer):
            buffer = Buffer(Future())
            message = "Buffer has been deleted or donated."
            buffer.ready.set_exception(DeviceError(Code.INVALID_ARGUMENT, message))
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
                self._handles[request] = program
                self.send(Message.DONE, wire.u64(request), description)

        self._compiler.submit(compile_program)

    def _on_save(self, fields: Fields) -> None:
        request = fields.u64()
        program: Program = self._handles[fields.u64()]

        def save() -> None:
            try:
                self.send(Message.DONE, wire.u64(request), wire.blob(program.save()))
            except Exception as error:
                self._fail(request, error)

        self._compiler.submit(save)

    def _on_write(self, fields: Fields) -> None:
        handle, core = fields.u64(), self._cores[fields.u32()]
        element, sizes = hlo.BY_PJRT_TYPE[fields.u32()], fields.u64_list()
        array = self._read_data(fields).view(element.dtype)
        shape = (0,) if element is hlo.TOKEN else sizes
        self._handles[handle] = Buffer(_READY, core.put(array.reshape(shape)))

    def _on_read(self, fields: Fields) -> None:
        request, buffer = fields.u64(), self._buffer(fields.u64())

        # Runs as the result is set, and so before any later launch can take it as a donation.
        def answer(_: object) -> None:
            try:
                self.send(Message.DONE, wire.u64(request), data=_as_bytes(buffer.get()))
            except Exception as error:
                self._fail(request, error)

        _when_ready(buffer.ready, answer)

    def _on_copy(self, fields: Fields) -> None:
        request, handle, core = fields.u64(), fields.u64(), self._cores[fields.u32()]
        source = self._buffer(fields.u64())
        self._fill(request, handle, source.ready, lambda: core.put(np.array(source.get())))

    def _fill(self, request: int, handle: int, after: Future[Any], make: Callable[[], Any]) -> None:
        buffer = self._handles[handle] = Buffer(Future())

        def work() -> None:
            array = make()
            self._send_done(request)
            buffer.array = array

        _when_ready(after, lambda _: self._settle(request, buffer.ready, work))

    def _on_send(self, fields: Fields) -> None:
        request, source = fields.u64(), self._buffer(fields.u64())
        parcel = self._crossing.send(Route(fields.u32(), fields.u32(), fields.u64()))

        def post(_: object) -> None:
            try:
                array = np.array(source.get())
            except Exception as error:
                parcel.set_exception(error)
                self._fail(request, error)
            else:
                parcel.set_result(array)
                self._send_done(request)

        _when_ready(source.ready, post)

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

        self._fill(request, handle, parcel, unpack)

    def _on_execute(self, fields: Fields) -> None:
        request = fields.u64()
        program: Program = self._handles[fields.u64()]
        core, first_output = self._cores[fields.u32()], fields.u64()
        arguments = [self._buffer(handle) for handle in fields.u64_list()]
        kept = fields.u32_list()
        ready: Future[None] = Future()
        outputs = [Buffer(ready) for _ in range(program.output_count)]
        self._handles.update(enumerate(outputs, first_output))

        def launch() -> None:
            arrays = [argument.get() for argument in arguments]
            for index in program.donated.intersection(kept):
                arrays[index] = core.put(np.array(arrays[index]))
            executable = program.on(core)
            core.call_host = lambda call, operands: self._call_host(request, core, call, operands)
            results = executable.execute_sharded(arrays, with_tokens=True)
            results.consume_token().block_until_ready()
            for output, shards in zip(
                outputs, results.disassemble_into_single_device_arrays(), strict=True
            ):
                output.array = shards[0]
            self._send_done(request)  # before any reader of the results is answered

        def guarded() -> None:
            try:
                launch()
            except Exception as error:
                if program.has_collectives:
                    self._gate.halt_for(core.rank, error)
                raise

        core.post(functools.partial(self._settle, request, ready, guarded))

    def _on_free(self, fields: Fields) -> None:
        for handle in fields.u64_list():
            self._handles.pop(handle, None)

    def _call_host(
        self, request: int, core: Core, call: HostCall, operands: tuple[Any, ...]
    ) -> tuple[Any, ...]:
        """The last operand and the last result are the token that orders the calls."""
        address = wire.u64(request) + wire.u64(call.channel)
        if call.result is None:
            self.send(Message.HOST_SEND, address, data=_as_bytes(operands[0]))
        else:
            size = call.result.size * call.result.dtype.itemsize
            self.send(Message.HOST_RECV, address, wire.u64(size))
        problem, data = self._host_answers[core.rank].get()
        if problem:
            raise DeviceError(Code.INTERNAL, problem)
        if call.result is None:
            return (operands[-1],)
        return data.view(call.result.dtype).reshape(call.result.shape), operands[-1]

    def _on_host_data(self, fields: Fields) -> None:
        rank, problem = fields.u32(), fields.string()
        self._host_answers[rank].put((problem, self._read_data(fields)))


def _when_ready(ready: Future[Any], action: Callable[[object], None]) -> None:
    """A future keeps its callbacks for ever, and they would keep the arrays that they name."""
    pending = [action]

    def run_once(future: object) -> None:
        pending.pop()(future)

    ready.add_done_callback(run_once)
