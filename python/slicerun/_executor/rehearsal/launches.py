"""Brings together a process's launches of one program, which arrive device by device."""

from __future__ import annotations

import threading
from collections.abc import Sequence

from ..buffer import Buffer
from ..rewrite import HostCaller
from ..wire import Code, DeviceError
from .program import Program
from .shard import Shard


class Launches:
    def __init__(self, program: Program, ranks: Sequence[int]) -> None:
        self.description = program.description
        self.output_count = program.output_count
        self._program = program
        placed = program.placement.ranks.ravel().tolist()
        self._positions = {rank: placed.index(rank) for rank in ranks if rank in placed}
        self._meeting = threading.Barrier(len(self._positions) or 1, self._run_together)
        self._arguments: dict[int, list[Buffer]] = {}
        self._results: dict[int, list[Shard]] | DeviceError = {}

    def save(self) -> bytes:
        return b""

    def run(
        self, rank: int, arguments: list[Buffer], kept: Sequence[int], call_host: HostCaller
    ) -> list[Shard]:
        placement = self._program.placement
        if placement.ranks.size > 1 and rank not in self._positions:
            message = f"The program was not compiled for device {rank}."
            raise DeviceError(Code.INVALID_ARGUMENT, message)
        position = self._positions.get(rank, 0)
        if placement.partitions == 1:
            return self._program.run({position: [each.get() for each in arguments]})[position]
        self._arguments[position] = arguments
        self._meeting.wait()
        if isinstance(self._results, DeviceError):
            raise self._results
        return self._results.pop(position)

    def _run_together(self) -> None:
        given, self._arguments = self._arguments, {}
        try:
            shards = {at: [each.get() for each in buffers] for at, buffers in given.items()}
            self._results = self._program.run(shards)
        except Exception as error:
            self._results = DeviceError.of(error)
