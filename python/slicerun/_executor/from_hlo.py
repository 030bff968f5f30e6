"""Converts the HLO that torch_xla sends into StableHLO, which is all that jaxlib compiles."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from jaxlib import _jax

from . import hlo
from .hlo import Computation, Instruction, Module, Shape
from .proto import Proto, field, fields


def _split_reduce_scatter(instruction: Proto, ids: Iterator[int]) -> list[bytes]:
    """One reduce-scatter per operand, and a tuple of them under the original id."""
    operands = instruction.integers(Instruction.OPERANDS)
    shape = instruction.child(Instruction.SHAPE)
    if Shape.ELEMENTS not in shape:
        return [instruction.data]

    name = instruction.blob(Instruction.NAME)
    common = instruction.without(
        Instruction.NAME, Instruction.SHAPE, Instruction.ID, Instruction.OPERANDS
    )
    part_ids = [next(ids) for _ in operands]
    parts = [
        field(Instruction.NAME, b"%s.part%d" % (name, part_id))
        + common
        + field(Instruction.SHAPE, part_shape)
        + field(Instruction.ID, part_id)
        + field(Instruction.OPERANDS, operand)
        for part_id, operand, part_shape in zip(
            part_ids, operands, shape.blobs(Shape.ELEMENTS), strict=True
        )
    ]
    whole = (
        field(Instruction.NAME, name)
        + field(Instruction.OPCODE, b"tuple")
        + field(Instruction.SHAPE, shape.data)
        + field(Instruction.ID, instruction.integer(Instruction.ID))
        + fields(Instruction.OPERANDS, part_ids)
    )
    return [*parts, whole]


def _split_reduce_scatters(module: Proto) -> bytes:
    computations = module.children(Module.COMPUTATIONS)
    last_id = max(
        instruction.integer(Instruction.ID)
        for computation in computations
        for instruction in computation.children(Computation.INSTRUCTIONS)
    )
    ids = itertools.count(last_id + 1)
    rewritten = []
    for computation in computations:
        instructions = []
        for data in computation.blobs(Computation.INSTRUCTIONS):
            is_scatter = hlo.opcode(data) == "reduce-scatter"
            instructions += _split_reduce_scatter(Proto(data), ids) if is_scatter else [data]
        others = computation.without(Computation.INSTRUCTIONS)
        rewritten.append(others + fields(Computation.INSTRUCTIONS, instructions))
    return module.without(Module.COMPUTATIONS) + fields(Module.COMPUTATIONS, rewritten)


def to_stablehlo(module: Proto) -> bytes:
    """Donors and aliases are left out; the converter would drop the one and break the other."""
    hlo.outputs(module)  # refuses dynamic shapes, which the conversion would pad with garbage
    module = Proto(module.without(Module.ALIASES, Module.DONORS))
    data = _split_reduce_scatters(module) if b"reduce-scatter" in module.data else module.data
    return bytes(_jax.mlir.hlo_to_stablehlo(data))
