"""Converts the HLO that torch_xla sends into StableHLO, which is all that jaxlib compiles."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from . import hlo, private, refusals
from .hlo import Computation, Instruction, Module, Shape
from .proto import Proto, field, fields

_FIRST_INDEX = {"dynamic-slice": 1, "dynamic-update-slice": 2}
_SPLIT_OPCODES = {"reduce-scatter", *_FIRST_INDEX}


def _split_reduce_scatter(scatter: Proto, ids: Iterator[int]) -> Iterator[bytes]:
    """One reduce-scatter per operand, and a tuple of them under the original id."""
    shape = scatter.child(Instruction.SHAPE)
    if Shape.ELEMENTS not in shape:
        yield scatter.data
        return
    settings = scatter.without(*hlo.IDENTITY)
    operands = scatter.integers(Instruction.OPERANDS)
    parts = [next(ids) for _ in operands]
    for part, operand, result in zip(parts, operands, shape.blobs(Shape.ELEMENTS), strict=True):
        yield hlo.instruction(part, "reduce-scatter", result, [operand]) + settings
    yield hlo.instruction(scatter.integer(Instruction.ID), "tuple", shape.data, parts)


def _split_index(
    slicing: Proto, shapes: Mapping[int, Proto], ids: Iterator[int]
) -> Iterator[bytes]:
    """HLO still takes the start of a slice as one vector; StableHLO wants a scalar per axis."""
    operands = slicing.integers(Instruction.OPERANDS)
    first = _FIRST_INDEX[slicing.text(Instruction.OPCODE)]
    if len(operands) != first + 1 or Shape.SIZES not in shapes[operands[first]]:
        yield slicing.data
        return
    vector = operands.pop()
    element = shapes[vector].integer(Shape.TYPE)
    for axis in range(shapes[vector].integer(Shape.SIZES)):
        piece, scalar = next(ids), next(ids)
        span = field(Instruction.SLICE, field(1, axis) + field(2, axis + 1) + field(3, 1))
        yield hlo.instruction(piece, "slice", hlo.array_shape(element, 1), [vector]) + span
        yield hlo.instruction(scalar, "reshape", hlo.array_shape(element), [piece])
        operands.append(scalar)
    yield slicing.without(Instruction.OPERANDS) + fields(Instruction.OPERANDS, operands)


def _split_instructions(computation: Proto, ids: Iterator[int]) -> bytes:
    instructions = computation.children(Computation.INSTRUCTIONS)
    shapes = {i.integer(Instruction.ID): i.child(Instruction.SHAPE) for i in instructions}
    rewritten: list[bytes] = []
    for instruction in instructions:
        opcode = instruction.text(Instruction.OPCODE)
        if opcode == "reduce-scatter":
            rewritten += _split_reduce_scatter(instruction, ids)
        elif opcode in _FIRST_INDEX:
            rewritten += _split_index(instruction, shapes, ids)
        else:
            rewritten.append(instruction.data)
    others = computation.without(Computation.INSTRUCTIONS)
    return others + fields(Computation.INSTRUCTIONS, rewritten)


def _split_computations(module: Proto) -> bytes:
    computations = module.children(Module.COMPUTATIONS)
    last_id = max(
        instruction.integer(Instruction.ID)
        for computation in computations
        for instruction in computation.children(Computation.INSTRUCTIONS)
    )
    ids = itertools.count(last_id + 1)
    rewritten = (_split_instructions(computation, ids) for computation in computations)
    return module.without(Module.COMPUTATIONS) + fields(Module.COMPUTATIONS, rewritten)


def to_stablehlo(module: Proto) -> bytes:
    """Donors and aliases are left out; the converter would drop the one and break the other."""
    refusals.check(module)
    data = module.without(Module.ALIASES, Module.DONORS)
    if any(opcode.encode() in data for opcode in _SPLIT_OPCODES):
        data = _split_computations(Proto(data))
    return private.hlo_to_stablehlo(data)
