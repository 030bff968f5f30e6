"""The socket to one process, and the lanes that carry its large arrays."""

from __future__ import annotations

import contextlib
import ctypes
import io
import os
import queue
import socket
import struct
import threading
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import native, wire
from .core import aligned_bytes
from .wire import Message

_READ_BUFFER = 1 << 16
_SEND_BUFFER = 1 << 20  # as in src/virtual/plugin/join.c
_LANES_MIN_BYTES = 1 << 16  # as in src/wire/lanes.h
_NEVER_SPLIT = 2048  # the kernel takes so few bytes whole or not at all
_DONE = struct.Struct("<IBQ")
_DONE_HEADER = 8, int(Message.DONE)
_AT_ONCE = int(socket.MSG_DONTWAIT)

Bytes = NDArray[np.uint8]


def as_bytes(array: Any) -> Bytes:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


class Channel:
    """One thread reads. Any may send, and never waits."""

    def __init__(self, fd: int, greeting: bytes) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.setblocking(True)
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER)
        self._stream = io.BufferedReader(io.FileIO(fd, closefd=False), _READ_BUFFER)
        self._outbox: queue.SimpleQueue[tuple[bytes, Bytes | None]] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._unsent = 0
        with contextlib.suppress(ConnectionError):
            self._socket.sendall(greeting)
        self._lanes: Any = native.library().executor_offer_lanes(fd)
        if not self._lanes:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        threading.Thread(target=self._write, daemon=True).start()

    def frames(self) -> Iterator[tuple[int, bytes]]:
        """Each one's kind and payload, until the process has gone."""
        read, header = self._stream.read, wire.HEADER
        while len(start := read(header.size)) == header.size:
            size, kind = header.unpack(start)
            if len(payload := read(size)) < size:
                return
            yield kind, payload

    def read_data(self, size: int) -> Bytes:
        data = aligned_bytes(size)
        if size < _LANES_MIN_BYTES:
            is_whole = self._stream.readinto(data.data) == size
        else:
            is_whole = native.library().executor_receive(self._lanes, data.ctypes.data, size)
        if not is_whole:
            raise EOFError
        return data

    def send(self, kind: Message, *fields: bytes, data: Bytes | None = None) -> None:
        if data is None:
            self._send_whole(wire.frame(kind, *fields))
            return
        frame = wire.frame(kind, *fields, wire.u64(data.size))
        if data.size < _LANES_MIN_BYTES:
            self._send_whole(frame + data.tobytes())
        else:
            self._post(frame, data)

    def send_done(self, request: int) -> None:
        self._send_whole(_DONE.pack(*_DONE_HEADER, request))

    def _send_whole(self, message: bytes) -> None:
        """Waking the writer costs more than a small launch, so it is left for a busy socket."""
        with self._lock:
            try:
                if not self._unsent and len(message) <= _NEVER_SPLIT:
                    self._socket.send(message, _AT_ONCE)
                    return
            except OSError:
                pass
        self._post(message, None)

    def _post(self, frame: bytes, data: Bytes | None) -> None:
        with self._lock:
            self._unsent += 1
            self._outbox.put((frame, data))

    def _write(self) -> None:
        while True:
            with contextlib.suppress(ConnectionError):
                self._write_one(*self._outbox.get())
            with self._lock:
                self._unsent -= 1

    def _write_one(self, frame: bytes, data: Bytes | None) -> None:
        self._socket.sendall(frame)
        if data is not None:
            native.library().executor_send(self._lanes, data.ctypes.data, data.size)
