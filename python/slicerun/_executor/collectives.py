"""Lists the collectives of a compiled program, in the order that each device meets them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import hlo
from .hlo import Computation, Instruction, Module
from .proto import Proto

_REDUCING = {"all-reduce", "reduce-scatter"}
_SPANS_PARTITIONS = _REDUCING | {"all-gather"}
_COLLECTIVES = _SPANS_PARTITIONS | {"all-to-all", "collective-permute", "collective-broadcast"}
_CALLERS = {"while", "conditional", "call", "async-start"}
_REDUCTION_NAMES = {"add": "sum", "multiply": "product", "maximum": "max", "minimum": "min"}

Assignment = NDArray[Any]  # device ids by replica and partition


class Collective(NamedTuple):
    group: tuple[int, ...]  # device ids, in the order that lays out the data
    description: str  # equal on devices that agree


def _iota(shape: list[int], order: list[int]) -> NDArray[Any]:
    return np.arange(np.prod(shape)).reshape(shape).transpose(order)


def _mesh_groups(spec: Proto) -> NDArray[Any]:
    """Groups along named axes of a mesh, or along parts of those axes."""
    mesh = spec.child(1)
    sizes = [axis.integer(2) for axis in mesh.children(1)]
    ids = np.array(mesh.integers(2) or range(np.prod(sizes)))
    if 3 in mesh:
        ids = _iota(mesh.child(3).integers(1), mesh.child(3).integers(2)).ravel()

    # Read a position in the mesh as a mixed-radix number: each axis or part is one digit.
    positions = np.arange(ids.size)
    others, within, group_size = positions.copy(), np.zeros_like(positions), 1
    for axis in spec.children(2):
        index, part = axis.integer(1), axis.child(2)
        before, size = (part.integer(1), part.integer(2)) if 2 in axis else (1, sizes[index])
        stride = int(np.prod(sizes[index:])) // (before * size)
        digit = positions // stride % size
        others -= digit * stride
        within = within * size + digit
        group_size *= size
    return np.reshape(ids[np.lexsort((within, others))], (-1, group_size))


def _declared_groups(instruction: Proto) -> list[list[int]]:
    if Instruction.PAIRS in instruction:
        # torch_xla's send and recv run a permute on its two ends alone.
        pairs = instruction.children(Instruction.PAIRS)
        return [sorted({pair.integer(end) for pair in pairs for end in (1, 2)})]
    if Instruction.MESH_GROUPS in instruction:
        return [list(row) for row in _mesh_groups(instruction.child(Instruction.MESH_GROUPS))]
    if Instruction.IOTA_GROUPS in instruction:
        iota = instruction.child(Instruction.IOTA_GROUPS)
        ids = _iota(iota.integers(3), iota.integers(4))
        return [list(row) for row in ids.reshape(iota.integer(1), -1)]
    listed = instruction.child(Instruction.GROUP_LIST).children(1)
    return [group.integers(1) for group in listed or instruction.children(Instruction.GROUPS)]


def _device_groups(instruction: Proto, opcode: str, assignment: Assignment) -> list[Assignment]:
    """Applies XLA's four meanings of the numbers in a replica group."""
    if not instruction.integer(Instruction.CHANNEL):
        rosters = list(assignment.T)  # replica ids, within each partition
    elif opcode not in _SPANS_PARTITIONS:
        rosters = list(assignment)  # partition ids, within each replica
    elif instruction.integer(Instruction.USES_GLOBAL_IDS):
        rosters = [assignment.ravel()]
    else:
        rosters = [assignment]  # replica ids, each with all of its partitions
    groups = _declared_groups(instruction)
    if not groups:
        return [roster.ravel() for roster in rosters]
    return [roster[group].ravel() for roster in rosters for group in groups]


class _Walker:
    def __init__(self, module: Proto) -> None:
        self._computations = {
            computation.integer(Computation.ID): computation
            for computation in module.children(Module.COMPUTATIONS)
        }
        self._schedules = {
            entry.integer(1): entry.child(2).integers(1)
            for entry in module.child(Module.SCHEDULE).children(1)
        }

    def _instructions(self, computation: int) -> list[bytes]:
        return self._computations[computation].blobs(Computation.INSTRUCTIONS)

    def _in_schedule_order(self, computation: int) -> list[Proto]:
        wanted = _COLLECTIVES | _CALLERS
        found = [Proto(i) for i in self._instructions(computation) if hlo.opcode(i) in wanted]
        # An id's upper half may name the computation, in one place and not in the other.
        schedule = self._schedules.get(computation, [])
        place = {identity & 0xFFFFFFFF: i for i, identity in enumerate(schedule)}
        return sorted(found, key=lambda i: place.get(i.integer(Instruction.ID) & 0xFFFFFFFF, 0))

    def _operation(self, instruction: Proto, opcode: str) -> str:
        if opcode in _REDUCING:
            steps = map(hlo.opcode, self._instructions(instruction.integer(Instruction.CALLS)))
            names = {_REDUCTION_NAMES.get(step, step) for step in steps} - {"parameter", "convert"}
            opcode += f" ({', '.join(sorted(names))})"
        for axis in instruction.integers(Instruction.DIMENSIONS):
            opcode += f" along axis {axis}"
        if pairs := instruction.children(Instruction.PAIRS):
            opcode += " " + ",".join(sorted(f"{p.integer(1)}->{p.integer(2)}" for p in pairs))
        return opcode

    def walk(self, computation: int, context: str = "") -> Iterator[tuple[Proto, str]]:
        for instruction in self._in_schedule_order(computation):
            opcode = instruction.text(Instruction.OPCODE)
            if opcode in _COLLECTIVES:
                # Gloo moves a tuple array by array, so tuples need not be cut alike.
                operation = self._operation(instruction, opcode)
                for shape in hlo.leaves(instruction.child(Instruction.SHAPE)):
                    yield instruction, f"{operation} of {shape}{context}"
                continue
            for callee in instruction.integers(Instruction.CALLS):
                yield from self.walk(callee, context + _describe_caller(instruction, opcode))


def _describe_caller(instruction: Proto, opcode: str) -> str:
    if opcode == "while":
        trips = re.search(r'trip_count":\{"n":"(\d+)', instruction.text(Instruction.BACKEND_CONFIG))
        return f" in a loop of {trips[1]}" if trips else " in a loop"
    return " in a branch" if opcode == "conditional" else ""


def list_by_device(module: Proto, assignment: Assignment) -> dict[int, list[Collective]]:
    by_device: dict[int, list[Collective]] = {int(device): [] for device in assignment.ravel()}
    if assignment.size == 1:
        return by_device
    for instruction, description in _Walker(module).walk(module.integer(Module.ENTRY_ID)):
        opcode = instruction.text(Instruction.OPCODE)
        for members in _device_groups(instruction, opcode, assignment):
            collective = Collective(tuple(members.tolist()), description)
            for device in collective.group if len(members) > 1 else ():
                by_device[device].append(collective)
    return by_device
