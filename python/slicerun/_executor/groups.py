"""Works out which devices meet in a collective instruction."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .hlo import Instruction
from .proto import Proto

_SPANS_PARTITIONS = {"all-reduce", "reduce-scatter", "all-gather"}

Assignment = NDArray[Any]  # device ids by replica and partition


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


def _ends(permute: Proto) -> list[int]:
    """Only these take part: torch_xla's send and recv run a permute on its two ends alone."""
    return sorted(
        {pair.integer(end) for pair in permute.children(Instruction.PAIRS) for end in (1, 2)}
    )


def routes(permute: Proto) -> tuple[tuple[int, int], ...]:
    """Each source and its target, as positions in the group."""
    position = {end: index for index, end in enumerate(_ends(permute))}
    pairs = permute.children(Instruction.PAIRS)
    return tuple(sorted((position[pair.integer(1)], position[pair.integer(2)]) for pair in pairs))


def _declared_groups(instruction: Proto) -> list[list[int]]:
    if instruction.text(Instruction.OPCODE) == "collective-permute":
        return [_ends(instruction)]
    if Instruction.MESH_GROUPS in instruction:
        return [list(row) for row in _mesh_groups(instruction.child(Instruction.MESH_GROUPS))]
    if Instruction.IOTA_GROUPS in instruction:
        iota = instruction.child(Instruction.IOTA_GROUPS)
        ids = _iota(iota.integers(3), iota.integers(4))
        return [list(row) for row in ids.reshape(iota.integer(1), -1)]
    listed = instruction.child(Instruction.GROUP_LIST).children(1)
    return [group.integers(1) for group in listed or instruction.children(Instruction.GROUPS)]


def device_groups(instruction: Proto, assignment: Assignment) -> list[tuple[int, ...]]:
    """Applies XLA's four meanings of the numbers in a replica group."""
    if not instruction.integer(Instruction.CHANNEL):
        rosters = list(assignment.T)  # replica ids, within each partition
    elif instruction.text(Instruction.OPCODE) not in _SPANS_PARTITIONS:
        rosters = list(assignment)  # partition ids, within each replica
    elif instruction.integer(Instruction.USES_GLOBAL_IDS):
        rosters = [assignment.ravel()]
    else:
        rosters = [assignment]  # replica ids, each with all of its partitions
    if groups := _declared_groups(instruction):
        rosters = [roster[group] for roster in rosters for group in groups]
    return [tuple(roster.ravel().tolist()) for roster in rosters]
