"""What each collective computes, in NumPy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import groups, hlo, ragged
from .hlo import ArrayShape, Instruction
from .proto import Proto
from .reducers import Reducer

Array = NDArray[Any]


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

    def compute(self, inputs: Sequence[Array]) -> Sequence[Array]:
        """Each member's result. None is a view of an input, whose owner is about to move on."""
        return _OPERATIONS[self.opcode](self, inputs)


def _all_reduce(collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    assert collective.reducer
    total = np.empty_like(inputs[0]) if len(inputs) > 1 else inputs[0].copy(order="K")
    with np.errstate(all="ignore"):
        for index, array in enumerate(inputs[1:]):
            collective.reducer.combine(total if index else inputs[0], array, total)
    return [total] * len(inputs)


def _reduce_scatter(collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    return np.split(_all_reduce(collective, inputs)[0], len(inputs), collective.axis or 0)


def _all_gather(collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    return [np.concatenate(inputs, collective.axis)] * len(inputs)


def _all_to_all(_collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    return list(np.stack(inputs, axis=1))


def _stack(_collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    return [np.stack(inputs)] * len(inputs)


def _broadcast(_collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    return [inputs[0].copy()] * len(inputs)


def _permute(collective: Collective, inputs: Sequence[Array]) -> Sequence[Array]:
    results = [np.zeros_like(inputs[0])] * len(inputs)
    for source, target in collective.routes:
        results[target] = inputs[source].copy()
    return results


_OPERATIONS = {
    "all-reduce": _all_reduce,
    "reduce-scatter": _reduce_scatter,
    "all-gather": _all_gather,
    "all-to-all": _all_to_all,
    "collective-broadcast": _broadcast,
    "collective-permute": _permute,
    ragged.OPCODE: _stack,
}
OPCODES = frozenset(_OPERATIONS)

Meet = Callable[[int, Sequence[tuple[Collective, Array]]], list[Array]]


def _meet_alone(_rank: int, parts: Sequence[tuple[Collective, Array]]) -> list[Array]:
    return [collective.compute([array])[0] for collective, array in parts]


@functools.cache
def _is_row_major(major_to_minor: tuple[int, ...]) -> bool:
    return major_to_minor == tuple(range(len(major_to_minor)))


def _from_layout(raw: Array, shape: ArrayShape) -> Array:
    """A callback gets its arrays as if they were row-major, whatever their layout."""
    if _is_row_major(shape.major_to_minor):
        return raw
    stored = raw.reshape([shape.sizes[axis] for axis in shape.major_to_minor])
    return stored.transpose(sorted(range(raw.ndim), key=shape.major_to_minor.__getitem__))


def _to_layout(array: Array, shape: ArrayShape) -> Array:
    if _is_row_major(shape.major_to_minor) and array.flags.c_contiguous:
        return array.reshape(shape.sizes)
    return np.ascontiguousarray(np.transpose(array, shape.major_to_minor)).reshape(shape.sizes)


class Site:
    """One collective instruction of a program."""

    def __init__(
        self,
        instruction: Proto,
        operands: Sequence[ArrayShape],
        reducer: Reducer | None,
        assignment: groups.Assignment,
    ) -> None:
        self._opcode = instruction.text(Instruction.OPCODE)
        self._operands = operands
        self._results = list(hlo.leaves(instruction.child(Instruction.SHAPE)))
        axis = next(iter(instruction.integers(Instruction.DIMENSIONS)), None)
        routes = groups.routes(instruction)
        # Ranks with different programs may bundle their arrays differently, so each stands alone.
        shapes = operands[:1] if self._opcode == "all-to-all" else operands
        self._is_alone = assignment.size == 1
        self._by_device: dict[int, list[Collective]] = {}
        for group in groups.device_groups(instruction, assignment):
            parts = [Collective(group, self._opcode, str(s), reducer, axis, routes) for s in shapes]
            self._by_device.update(dict.fromkeys(group, parts))

    def run(self, rank: int, operands: Sequence[Array], meet: Meet) -> list[Array]:
        if self._is_alone:  # then the program serves any device, not only the one it was built on
            (rank,), meet = self._by_device, _meet_alone
        parts = self._by_device.get(rank)
        if parts is None:
            return [np.zeros(shape.sizes, shape.element.dtype) for shape in self._results]
        arrays = list(map(_from_layout, operands, self._operands))
        if self._opcode == "all-to-all":  # the CPU compiler has made it one operand per member
            results = list(meet(rank, [(parts[0], np.stack(arrays))])[0])
        elif self._opcode == ragged.OPCODE:
            # Of the six operands, the output and the sizes to receive concern only their owner.
            sent = ragged.Sent(*meet(rank, [(parts[i], arrays[i]) for i in (0, 2, 3, 4)]))
            results = [ragged.receive(sent, parts[0].group.index(rank), arrays[1], arrays[5])]
        else:
            results = meet(rank, list(zip(parts, arrays, strict=True)))
        return list(map(_to_layout, results, self._results))
