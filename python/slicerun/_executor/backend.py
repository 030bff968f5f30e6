"""What a connection needs of the devices. `running` runs programs, and `rehearsal` only rehearses.

Each backend has its own kind of array, which the connection keeps in buffers and never looks into.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from .buffer import Buffer, Outcome
from .channel import Bytes
from .crossing import Route
from .hlo import ArrayShape
from .rewrite import HostCaller
from .wire import Code, DeviceError, Message


class Source(NamedTuple):
    kind: str
    code: bytes
    options: bytes
    saved: bytes

    def check(self) -> None:
        if self.kind not in ("hlo", "mlir"):
            raise DeviceError(Code.INVALID_ARGUMENT, f"Unknown program format '{self.kind}'.")


class Executable(Protocol):
    description: bytes  # as src/virtual/plugin/program.c reads it
    output_count: int

    def save(self) -> bytes:
        """What spares another executor the compile; empty if nothing can."""

    def run(
        self, rank: int, arguments: list[Buffer], kept: Sequence[int], call_host: HostCaller
    ) -> list[Any]:
        """Called in a task of that device. `kept` are the arguments that must not be donated."""


class Backend(Protocol):
    def compile(self, ranks: Sequence[int], request: int, source: Source) -> Executable:
        """`ranks` are those of the asking process."""

    def post(self, rank: int, task: Callable[[], None]) -> None:
        """A device's tasks run in order, and must not raise."""

    def write(self, rank: int, shape: ArrayShape, data: Bytes) -> Any:
        """Takes the data over."""

    def read(self, source: Buffer) -> tuple[Message, Bytes]:
        """The kind of the answer, and its data."""

    def copy(self, rank: int, source: Buffer) -> Any: ...

    def send(self, route: Route, source: Buffer) -> None:
        """Does not wait for the array."""

    def receive(self, route: Route, shape: ArrayShape) -> tuple[Outcome, Callable[[], Any]]:
        """The array's arrival, and what gives it after that."""

    def leave(self, ranks: Sequence[int]) -> None:
        """Their process has gone."""
