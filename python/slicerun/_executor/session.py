"""Serves one slice from the moment that all its processes have joined until they have all gone."""

from __future__ import annotations

import os
import sys
import threading
import traceback
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import numpy as np
from jaxlib import _jax
from jaxlib.mlir.dialects import stablehlo

from . import wire
from .connection import Connection
from .core import Core, Cores
from .gate import Gate
from .program import Programs
from .wire import DeviceError, Message

_WARM_UP = """
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %sum = "stablehlo.all_reduce"(%x) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %c = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %c : tensor<f32>
  }) {replica_groups = dense<> : tensor<0x0xi64>} : (tensor<f32>) -> tensor<f32>
  return %sum : tensor<f32>
}
"""


class Member(NamedTuple):
    fd: int
    worker: int
    ranks: list[int]

    @classmethod
    def parse(cls, argument: str) -> Member:
        fd, worker, *ranks = map(int, argument.split(","))
        return cls(fd, worker, ranks)


def _connect_gloo(cores: list[Core], programs: Programs) -> None:
    """Gloo connects on first use, and then needs every core, even for a send between two."""
    options = _jax.CompileOptions()
    options.num_replicas = len(cores)
    code = stablehlo.serialize_portable_artifact_str(_WARM_UP, stablehlo.get_current_version())
    program, _ = programs.compile(cores, "mlir", code, options.SerializeAsString())

    def all_reduce(core: Core) -> None:
        results = program.on(core).execute_sharded([core.put(np.zeros((), np.float32))])
        results.disassemble_into_single_device_arrays()[0][0].block_until_ready()

    for done in [core.queue.submit(all_reduce, core) for core in cores]:
        done.result()


def _die_of(error: BaseException | None) -> NoReturn:
    """The pod passes the end of this log on. An orderly exit would bury it under jaxlib's abort."""
    traceback.print_exception(error)
    os._exit(1)


def serve(timeout: float, members: Sequence[Member]) -> NoReturn:
    sys.excepthook = lambda _kind, error, _traceback: _die_of(error)
    threading.excepthook = lambda failure: _die_of(failure.exc_value)
    workers = {rank: member.worker for member in members for rank in member.ranks}
    cores = Cores(len(workers))
    programs = Programs()
    if len(workers) > 1:
        _connect_gloo(cores.all, programs)

    owners: dict[int, Connection] = {}

    def note(rank: int, text: str) -> None:
        owners[rank].send(Message.NOTE, wire.string(text))

    def halt(error: DeviceError) -> None:
        for connection in set(owners.values()):
            connection.send(Message.HALT, error.encode())

    gate = Gate(workers, timeout, note, halt)
    version = [wire.u32(int(part)) for part in stablehlo.get_current_version().split(".")]
    readers = []
    for member in members:
        connection = Connection(member.fd, [cores.all[r] for r in member.ranks], programs, gate)
        connection.send(Message.READY, wire.items(version))
        owners.update(dict.fromkeys(member.ranks, connection))
        readers.append(threading.Thread(target=connection.serve))

    threading.Thread(target=gate.watch, daemon=True).start()
    for reader in readers:
        reader.start()
    for reader in readers:
        reader.join()
    os._exit(0)  # a core may still wait inside Gloo, where nothing can interrupt it
