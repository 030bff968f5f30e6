"""Reads and writes protobuf fields by number. jaxlib ships none of XLA's message classes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

_VARINT, _FIXED64, _BYTES = 0, 1, 2


def _read_varint(data: bytes, offset: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = data[offset]
        offset += 1
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value, offset
        shift += 7


def _varint(value: int) -> bytes:
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def scan(data: bytes) -> Iterator[tuple[int, int | bytes, slice]]:
    """Yields each field's number, its value, and the span of its whole encoding."""
    offset = 0
    while offset < len(data):
        start = offset
        tag, offset = _read_varint(data, offset)
        value: int | bytes
        if tag & 7 == _VARINT:
            value, offset = _read_varint(data, offset)
        else:
            size = 8 if tag & 7 == _FIXED64 else 4
            if tag & 7 == _BYTES:
                size, offset = _read_varint(data, offset)
            value = data[offset : offset + size]
            offset += size
        yield tag >> 3, value, slice(start, offset)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _VARINT) + _varint(value)
    return _varint(number << 3 | _BYTES) + _varint(len(value)) + value


def fields(number: int, values: Iterable[int | bytes]) -> bytes:
    return b"".join(field(number, value) for value in values)


class Proto:
    """One message. A missing field reads as zero or empty."""

    def __init__(self, data: bytes = b"") -> None:
        self.data = data
        self._values: dict[int, list[int | bytes]] = {}
        for number, value, _ in scan(data):
            self._values.setdefault(number, []).append(value)

    def __contains__(self, number: int) -> bool:
        return number in self._values

    def integers(self, number: int) -> list[int]:
        result = []
        for value in self._values.get(number, ()):
            if isinstance(value, int):
                result.append(value)
                continue
            offset = 0
            while offset < len(value):
                item, offset = _read_varint(value, offset)
                result.append(item)
        return result

    def integer(self, number: int) -> int:
        return (self.integers(number) or [0])[-1]

    def blobs(self, number: int) -> list[bytes]:
        return [value for value in self._values.get(number, ()) if isinstance(value, bytes)]

    def blob(self, number: int) -> bytes:
        return (self.blobs(number) or [b""])[-1]

    def text(self, number: int) -> str:
        return self.blob(number).decode(errors="replace")

    def children(self, number: int) -> list[Proto]:
        return [Proto(data) for data in self.blobs(number)]

    def child(self, number: int) -> Proto:
        return Proto(self.blob(number))

    def without(self, *numbers: int) -> bytes:
        return b"".join(self.data[span] for n, _, span in scan(self.data) if n not in numbers)
