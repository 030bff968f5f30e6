"""The devices that a program's compile options name."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import wire
from .groups import Assignment
from .proto import Proto


@dataclass(frozen=True)
class Placement:
    """Where a framework wants a program to run."""

    replicas: int
    partitions: int
    serialized: bytes  # XLA's DeviceAssignment; empty if any one device will do
    ranks: Assignment

    @classmethod
    def from_options(cls, options: bytes) -> Placement:
        compile_options = Proto(options)
        build = compile_options.child(3)
        replicas, partitions = build.integer(4) or 1, build.integer(5) or 1
        assignment = build.child(9)
        ranks = np.array([partition.integers(1) for partition in assignment.children(3)]).T
        if not ranks.size and not compile_options.integer(4):
            ranks = np.arange(replicas * partitions).reshape(replicas, partitions)
        return cls(replicas, partitions, assignment.data, ranks)

    def shape(self) -> bytes:
        """What the machine code depends on. A program for one device is the same on any."""
        return repr(self.ranks.tolist()).encode() if self.ranks.size > 1 else b""

    def encode(self) -> bytes:
        return (
            wire.u32(self.replicas)
            + wire.u32(self.partitions)
            + wire.blob(self.serialized)
            + wire.items([wire.u32(rank) for rank in self.ranks.ravel().tolist()])
        )
