"""The executor's side of src/wire/tpu_protocol.h, which documents every message."""

from __future__ import annotations

import enum
import functools
import struct
from collections.abc import Sequence

REHEARSED_BYTES = 1 << 20
HEADER = struct.Struct("<IB")
_U32 = struct.Struct("<I")
_U64 = struct.Struct("<Q")


class Message(enum.IntEnum):
    NOTE = 5
    HALT = 6
    COMPILE = 7
    WRITE = 8
    READ = 9
    COPY = 10
    EXECUTE = 11
    FREE = 12
    HOST_DATA = 13
    READY = 14
    DONE = 15
    FAILED = 16
    HOST_SEND = 17
    HOST_RECV = 18
    SAVE = 19
    SEND = 20
    RECEIVE = 21
    STAND_IN = 22


class Code(enum.IntEnum):
    """PJRT's error codes."""

    INVALID_ARGUMENT = 3
    DEADLINE_EXCEEDED = 4
    RESOURCE_EXHAUSTED = 8
    FAILED_PRECONDITION = 9
    UNIMPLEMENTED = 12
    INTERNAL = 13
    UNAVAILABLE = 14


class DeviceError(Exception):
    """A failure that the framework gets as a PJRT error."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(message)
        self.code = code

    @classmethod
    def of(cls, error: BaseException) -> DeviceError:
        if isinstance(error, DeviceError):
            return error
        name, _, rest = str(error).partition(": ")
        if name in Code.__members__:
            return cls(Code[name], rest)
        code = Code.RESOURCE_EXHAUSTED if isinstance(error, MemoryError) else Code.INTERNAL
        return cls(code, f"{type(error).__name__} in the virtual TPU: {error}")

    def encode(self) -> bytes:
        return u32(self.code) + string(str(self))


def u32(value: int) -> bytes:
    return value.to_bytes(4, "little")


def u64(value: int) -> bytes:
    return value.to_bytes(8, "little")


def blob(value: bytes) -> bytes:
    return u32(len(value)) + value


def string(value: str) -> bytes:
    return blob(value.replace("\0", " ").encode(errors="replace") + b"\0")


def items(values: Sequence[bytes]) -> bytes:
    return u32(len(values)) + b"".join(values)


def frame(kind: Message, *fields: bytes) -> bytes:
    payload = b"".join(fields)
    return HEADER.pack(len(payload), kind) + payload


@functools.lru_cache(maxsize=1024)
def _list_layout(count: int, code: str) -> struct.Struct:
    return struct.Struct(f"<{count}{code}")


class Fields:
    """A payload that is being read."""

    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self._offset = 0

    def _take(self, size: int) -> bytes:
        self._offset += size
        return self._payload[self._offset - size : self._offset]

    def unpack(self, layout: struct.Struct) -> tuple[int, ...]:
        start = self._offset
        self._offset = start + layout.size
        return layout.unpack_from(self._payload, start)

    def u32(self) -> int:
        return self.unpack(_U32)[0]

    def u64(self) -> int:
        return self.unpack(_U64)[0]

    def blob(self) -> bytes:
        return self._take(self.u32())

    def string(self) -> str:
        return self.blob()[:-1].decode(errors="replace")

    def _list(self, code: str) -> tuple[int, ...]:
        (count,) = _U32.unpack_from(self._payload, self._offset)
        self._offset += _U32.size
        return self.unpack(_list_layout(count, code)) if count else ()

    def u32_list(self) -> tuple[int, ...]:
        return self._list("I")

    def u64_list(self) -> tuple[int, ...]:
        return self._list("Q")
