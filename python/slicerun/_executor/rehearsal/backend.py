"""Serves the one process that a rehearsal runs. Its other devices cost nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from .. import limits, private, wire
from ..backend import Source
from ..buffer import SUCCEEDED, Buffer, Outcome
from ..channel import Bytes, as_bytes
from ..core import Core, aligned_bytes
from ..crossing import Route
from ..hlo import ArrayShape
from ..tasks import Tasks
from ..wire import Message
from .launches import Launches
from .program import Program
from .shard import Shard

_RECENT_PROGRAMS = 16  # torch_xla compiles a small program for each sharded tensor that it reads
_NO_CALLBACKS = (
    "a rehearsal does not call host callbacks, such as jax.debug.print; their results are stand-ins"
)


class Rehearsal:
    def __init__(
        self, folder: Path, ranks: Sequence[int], on_note: Callable[[int, str], None]
    ) -> None:
        self._programs = folder / "programs"
        self._programs.mkdir(exist_ok=True)
        self._core = Core(0, private.lone_cpu_client())
        self._tasks = {rank: Tasks(rank) for rank in ranks}
        self._note_once = functools.cache(functools.partial(on_note, ranks[0]))
        self._program = functools.lru_cache(_RECENT_PROGRAMS)(
            functools.partial(Program, self._core)
        )

    def compile(self, ranks: Sequence[int], request: int, source: Source) -> Launches:
        limits.check_options(self._core.client, source.options)
        program = self._program(source)
        (self._programs / f"{request}.pb").write_bytes(program.partitioned)
        if program.calls_host:
            self._note_once(_NO_CALLBACKS)
        return Launches(program, ranks)

    def post(self, rank: int, task: Callable[[], None]) -> None:
        self._tasks[rank].post(task)

    def write(self, rank: int, shape: ArrayShape, data: Bytes) -> Shard:
        return Shard(shape, None if shape.bytes > wire.REHEARSED_BYTES else shape.view(data))

    def read(self, source: Buffer) -> tuple[Message, Bytes]:
        shard: Shard = source.get()
        if shard.value is not None:
            return Message.DONE, as_bytes(shard.value)
        is_large = shard.shape.bytes > wire.REHEARSED_BYTES
        return Message.STAND_IN, aligned_bytes(0) if is_large else as_bytes(shard.stand_in())

    def copy(self, rank: int, source: Buffer) -> Shard:
        shard: Shard = source.get()
        return shard

    def send(self, route: Route, source: Buffer) -> None:
        """Only a phantom could receive it."""

    def receive(self, route: Route, shape: ArrayShape) -> tuple[Outcome, Callable[[], Shard]]:
        return SUCCEEDED, lambda: Shard(shape)

    def leave(self, ranks: Sequence[int]) -> None:
        """Nobody waits for them."""
