"""Describes each collective to src/virtual/executor, and computes those without a kernel there."""

from __future__ import annotations

import ctypes
import enum
import functools
import hashlib
import math
import pickle
from collections.abc import Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from . import groups, hlo, ragged, wire
from .hlo import ArrayShape, Instruction
from .proto import Proto
from .reducers import Reducer

Array = NDArray[Any]


class Kernel(enum.IntEnum):
    """As in src/virtual/executor/exchange.h."""

    NONE = 0
    CONCATENATE = 1
    SUM_F32 = 2
    SUM_F64 = 3
    SUM_U32 = 4
    SUM_U64 = 5


_SUMS = {
    "f32": Kernel.SUM_F32,
    "f64": Kernel.SUM_F64,
    "s32": Kernel.SUM_U32,
    "u32": Kernel.SUM_U32,
    "s64": Kernel.SUM_U64,
    "u64": Kernel.SUM_U64,
}


class Collective(NamedTuple):
    """The exchange of one array. It is equal on devices that agree."""

    group: tuple[int, ...]  # device ids, in the order that lays out the data
    opcode: str
    shape: str
    reducer: Reducer | None
    axis: int | None
    routes: tuple[tuple[int, int], ...]

    def __str__(self) -> str:
        text = self.opcode + (f" ({self.reducer.name})" if self.reducer else "")
        if self.axis is not None:
            text += f" along axis {self.axis}"
        if self.routes:
            text += " " + ",".join(f"{self.group[a]}->{self.group[b]}" for a, b in self.routes)
        return f"{text} of {self.shape}"


Arrays = Sequence[Sequence[Array]]  # each member's operands, or its results


def _all_reduce(collective: Collective, members: Arrays) -> Arrays:
    assert collective.reducer
    total = members[0][0].copy(order="K")
    with np.errstate(all="ignore"):
        for (array,) in members[1:]:
            collective.reducer.combine(total, array, total)
    return [[total]] * len(members)


def _reduce_scatter(collective: Collective, members: Arrays) -> Arrays:
    (total,) = _all_reduce(collective, members)[0]
    return [[piece] for piece in np.split(total, len(members), collective.axis or 0)]


def _all_gather(collective: Collective, members: Arrays) -> Arrays:
    return [[np.concatenate([array for (array,) in members], collective.axis)]] * len(members)


def _all_to_all(_collective: Collective, members: Arrays) -> Arrays:
    """The CPU compiler has made it one operand for each member."""
    return list(zip(*members, strict=True))


def _ragged_all_to_all(_collective: Collective, members: Arrays) -> Arrays:
    """Of the six operands, the output and the sizes to receive concern only their owner."""
    sent = ragged.Sent(*(np.stack([own[index] for own in members]) for index in (0, 2, 3, 4)))
    return [[ragged.receive(sent, member, own[1], own[5])] for member, own in enumerate(members)]


def _broadcast(_collective: Collective, members: Arrays) -> Arrays:
    return [members[0]] * len(members)


def _permute(collective: Collective, members: Arrays) -> Arrays:
    results: list[Sequence[Array]] = [[np.zeros((), members[0][0].dtype)]] * len(members)
    for source, target in collective.routes:
        results[target] = members[source]
    return results


_OPERATIONS = {
    "all-reduce": _all_reduce,
    "reduce-scatter": _reduce_scatter,
    "all-gather": _all_gather,
    "all-to-all": _all_to_all,
    "collective-broadcast": _broadcast,
    "collective-permute": _permute,
    ragged.OPCODE: _ragged_all_to_all,
}
OPCODES = frozenset(_OPERATIONS)

# XLA packs these into bytes, the first element in the lowest bits.
_NARROW_BITS = {
    ml_dtypes.int2: 2,
    ml_dtypes.uint2: 2,
    ml_dtypes.int4: 4,
    ml_dtypes.uint4: 4,
    ml_dtypes.float4_e2m1fn: 4,
}


def _stored_bytes(shape: ArrayShape) -> int:
    return -(-shape.bytes * _NARROW_BITS.get(shape.element.dtype, 8) // 8)


def _memory(address: int, shape: ArrayShape) -> Array:
    memory = (ctypes.c_char * _stored_bytes(shape)).from_address(address)
    return np.frombuffer(memoryview(memory), np.uint8)


def _in_layout(elements: Array, shape: ArrayShape) -> Array:
    order = shape.major_to_minor
    stored: Array = elements.view(shape.element.dtype).reshape(
        [shape.sizes[axis] for axis in order]
    )
    return stored.transpose(sorted(range(len(order)), key=order.__getitem__))


def _load(address: int, shape: ArrayShape) -> Array:
    elements = _memory(address, shape)
    if bits := _NARROW_BITS.get(shape.element.dtype):
        digits = np.unpackbits(elements, count=shape.bytes * bits, bitorder="little")
        elements = np.packbits(digits.reshape(-1, bits), axis=1, bitorder="little")
    return _in_layout(elements, shape)


def _store(address: int, shape: ArrayShape, array: Array) -> None:
    memory = _memory(address, shape)
    bits = _NARROW_BITS.get(shape.element.dtype)
    elements = np.empty(shape.bytes, np.uint8) if bits else memory
    _in_layout(elements, shape)[...] = array
    if bits:
        digits = np.unpackbits(elements[:, None], axis=1, count=bits, bitorder="little")
        memory[:] = np.packbits(digits, bitorder="little")


def _digest(value: object) -> bytes:
    return hashlib.sha256(repr(value).encode()).digest()[:8]


class Part(NamedTuple):
    """One member's side of one exchange."""

    collective: Collective  # without its group, which differs between the devices of a program
    operands: Sequence[ArrayShape]
    results: Sequence[ArrayShape]

    def _kernel(self) -> Kernel:
        operand, result = self.operands[0], self.results[0]
        is_plain = operand.bytes and operand.element.dtype not in _NARROW_BITS
        if not is_plain or operand.major_to_minor != result.major_to_minor:
            return Kernel.NONE
        if self.collective.opcode == "all-gather":
            return Kernel.CONCATENATE
        if self.collective.reducer == Reducer("sum"):
            return _SUMS.get(operand.element.name, Kernel.NONE)
        return Kernel.NONE

    def encode(self) -> bytes:
        """As src/virtual/executor/collective.c reads it."""
        operand, axis = self.operands[0], self.collective.axis
        order = operand.major_to_minor
        outer_axes = order[: order.index(axis)] if axis in order else ()
        return (
            _digest((self.collective, len(self.operands), len(self.results)))
            + _digest([shape.major_to_minor for shape in (operand, self.results[0])])
            + wire.u32(self._kernel())
            + wire.u64(math.prod(operand.sizes[outer] for outer in outer_axes))
            + wire.u64(_stored_bytes(operand))
            + wire.u64(_stored_bytes(self.results[0]))
            + wire.u32(len(self.operands))
            + wire.u32(len(self.results))
            + wire.blob(pickle.dumps(self))
        )


@functools.lru_cache(maxsize=4096)
def read_part(description: bytes) -> Part:
    part: Part = pickle.loads(description)
    return part


def compute(parts: Sequence[Part], addresses: Sequence[Sequence[int]]) -> None:
    """Each member's addresses are those of its operands, and then those of its results."""
    collective, operand_count = parts[0].collective, len(parts[0].operands)
    operands = [list(map(_load, own, part.operands)) for part, own in zip(parts, addresses)]
    results = _OPERATIONS[collective.opcode](collective, operands)
    for part, own, arrays in zip(parts, addresses, results, strict=True):
        for address, shape, array in zip(own[operand_count:], part.results, arrays, strict=True):
            _store(address, shape, array)


def encode_site(
    instruction: Proto,
    operands: Sequence[ArrayShape],
    reducer: Reducer | None,
    assignment: groups.Assignment,
) -> bytes:
    """All that any device needs to run one collective instruction."""
    opcode = instruction.text(Instruction.OPCODE)
    results = list(hlo.leaves(instruction.child(Instruction.SHAPE)))
    axis = next(iter(instruction.integers(Instruction.DIMENSIONS)), None)
    routes = groups.routes(instruction)

    def part(own: Sequence[ArrayShape], outputs: Sequence[ArrayShape]) -> bytes:
        collective = Collective((), opcode, str(own[0]), reducer, axis, routes)
        return Part(collective, own, outputs).encode()

    if opcode in ("all-to-all", ragged.OPCODE):
        parts = [part(operands, results)]
    else:  # ranks with different programs may bundle their arrays differently
        parts = [part([a], [b]) for a, b in zip(operands, results, strict=True)]
    rosters = groups.device_groups(instruction, assignment)
    return (
        wire.u32(assignment.shape[1])
        + wire.blob(bytes(assignment.ravel().tolist()))
        + wire.items([wire.blob(bytes(group)) for group in rosters])
        + wire.items(parts)
    )
