"""The fields of XLA's HLO messages that the executor reads, and the shapes that they describe."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .proto import Proto, field, fields, scan
from .wire import Code, DeviceError


class Module:
    NAME = 1
    COMPUTATIONS = 3
    PROGRAM_SHAPE = 4
    ENTRY_ID = 6
    SCHEDULE = 7
    ALIASES = 8
    OUTPUT_SHARDING = 12
    PARAMETER_SHARDINGS = 14
    DEVICE_ASSIGNMENT = 15
    DONORS = 18


class Computation:
    NAME = 1
    INSTRUCTIONS = 2
    ID = 5
    ROOT = 6


class Instruction:
    NAME = 1
    OPCODE = 2
    SHAPE = 3
    LITERAL = 8
    PARAMETER_NUMBER = 9
    TUPLE_INDEX = 13
    DIMENSIONS = 14
    SLICE = 17
    CHANNEL = 26
    CALL_TARGET = 28
    ID = 35
    OPERANDS = 36
    CALLS = 38
    BACKEND_CONFIG = 43
    GROUPS = 49
    PAIRS = 52
    DIRECTION = 63
    HAS_SIDE_EFFECT = 65
    USES_GLOBAL_IDS = 71
    COMPARISON_TYPE = 72
    API_VERSION = 77
    GROUP_LIST = 87
    IOTA_GROUPS = 92
    MESH_GROUPS = 93


class Shape:
    TYPE = 2
    SIZES = 3
    ELEMENTS = 4
    LAYOUT = 5
    IS_DYNAMIC = 6


class Literal:
    SHAPE = 1
    S32S = 4


class ProgramShape:
    PARAMETERS = 1
    RESULT = 2


class ElementType(NamedTuple):
    name: str
    in_xla: int
    in_pjrt: int
    dtype: Any


LOCAL_ID = 0xFFFFFFFF  # an instruction id's upper half may name the computation
TUPLE = 13
TOKEN = ElementType("token", 17, 23, np.bool_)
S32 = ElementType("s32", 4, 4, np.int32)
_ELEMENT_TYPES = (
    TOKEN,
    ElementType("pred", 1, 1, np.bool_),
    ElementType("s2", 26, 24, ml_dtypes.int2),
    ElementType("s4", 21, 21, ml_dtypes.int4),
    ElementType("s8", 2, 2, np.int8),
    ElementType("s16", 3, 3, np.int16),
    S32,
    ElementType("s64", 5, 5, np.int64),
    ElementType("u2", 27, 25, ml_dtypes.uint2),
    ElementType("u4", 22, 22, ml_dtypes.uint4),
    ElementType("u8", 6, 6, np.uint8),
    ElementType("u16", 7, 7, np.uint16),
    ElementType("u32", 8, 8, np.uint32),
    ElementType("u64", 9, 9, np.uint64),
    ElementType("f16", 10, 10, np.float16),
    ElementType("f32", 11, 11, np.float32),
    ElementType("f64", 12, 12, np.float64),
    ElementType("bf16", 16, 13, ml_dtypes.bfloat16),
    ElementType("c64", 15, 14, np.complex64),
    ElementType("c128", 18, 15, np.complex128),
    ElementType("f8e5m2", 19, 16, ml_dtypes.float8_e5m2),
    ElementType("f8e4m3fn", 20, 17, ml_dtypes.float8_e4m3fn),
    ElementType("f8e4m3b11fnuz", 23, 18, ml_dtypes.float8_e4m3b11fnuz),
    ElementType("f8e5m2fnuz", 24, 19, ml_dtypes.float8_e5m2fnuz),
    ElementType("f8e4m3fnuz", 25, 20, ml_dtypes.float8_e4m3fnuz),
    ElementType("f8e4m3", 28, 26, ml_dtypes.float8_e4m3),
    ElementType("f8e3m4", 29, 27, ml_dtypes.float8_e3m4),
    ElementType("f8e8m0fnu", 33, 28, ml_dtypes.float8_e8m0fnu),
    ElementType("f4e2m1fn", 32, 29, ml_dtypes.float4_e2m1fn),
)
BY_PJRT_TYPE = {element.in_pjrt: element for element in _ELEMENT_TYPES}
_BY_XLA_TYPE = {element.in_xla: element for element in _ELEMENT_TYPES}


class ArrayShape(NamedTuple):
    element: ElementType
    sizes: tuple[int, ...]
    major_to_minor: tuple[int, ...]
    dynamic_axes: int = 0  # a bit for each axis whose size is only a bound

    @property
    def bytes(self) -> int:
        return math.prod(self.sizes) * int(np.dtype(self.element.dtype).itemsize)

    def view(self, data: NDArray[np.uint8]) -> NDArray[Any]:
        return np.reshape(data.view(self.element.dtype), 0 if self.element is TOKEN else self.sizes)

    def __str__(self) -> str:
        return f"{self.element.name}[{','.join(map(str, self.sizes))}]"


def leaves(shape: Proto) -> Iterator[ArrayShape]:
    """The arrays of a shape, with tuples flattened."""
    kind = shape.integer(Shape.TYPE)
    if kind == TUPLE:
        for element in shape.children(Shape.ELEMENTS):
            yield from leaves(element)
    elif any(shape.integers(Shape.IS_DYNAMIC)):
        raise DeviceError(Code.UNIMPLEMENTED, "The virtual TPU cannot run dynamic shapes.")
    elif kind not in _BY_XLA_TYPE:
        raise DeviceError(Code.UNIMPLEMENTED, f"The virtual TPU lacks XLA element type {kind}.")
    else:
        order = reversed(shape.child(Shape.LAYOUT).integers(1))
        yield ArrayShape(_BY_XLA_TYPE[kind], tuple(shape.integers(Shape.SIZES)), tuple(order))


def arguments(module: Proto) -> list[ArrayShape]:
    parameters = module.child(Module.PROGRAM_SHAPE).children(ProgramShape.PARAMETERS)
    return [array for parameter in parameters for array in leaves(parameter)]


def outputs(module: Proto) -> list[ArrayShape]:
    return list(leaves(module.child(Module.PROGRAM_SHAPE).child(ProgramShape.RESULT)))


def array_shape(element: int, *sizes: int) -> bytes:
    """Row-major."""
    layout = fields(1, reversed(range(len(sizes))))
    return field(Shape.TYPE, element) + fields(Shape.SIZES, sizes) + field(Shape.LAYOUT, layout)


# The fields that `instruction` writes. Any others are appended to its result.
IDENTITY = (
    Instruction.NAME,
    Instruction.OPCODE,
    Instruction.SHAPE,
    Instruction.ID,
    Instruction.OPERANDS,
)


def instruction(identity: int, opcode: str, shape: bytes, operands: Sequence[int] = ()) -> bytes:
    return (
        field(Instruction.NAME, b"added.%d" % identity)
        + field(Instruction.OPCODE, opcode.encode())
        + field(Instruction.SHAPE, shape)
        + field(Instruction.ID, identity)
        + fields(Instruction.OPERANDS, operands)
    )


def opcode(instruction: bytes) -> str:
    """Reads no further than the opcode, since most instructions are of no interest."""
    for number, value, _ in scan(instruction):
        if number == Instruction.OPCODE and isinstance(value, bytes):
            return value.decode()
    return ""


def _argument_indexes(entries: list[Proto], number_field: int, index_field: int) -> set[int]:
    # Parameters are either all flat, or all inside one tuple.
    return {(e.integers(index_field) or [e.integer(number_field)])[0] for e in entries}


def offered_arguments(module: Proto) -> set[int]:
    """The arguments whose memory the compiler may reuse."""
    return _argument_indexes(module.child(Module.DONORS).children(1), 1, 2)


def aliased_arguments(module: Proto) -> set[int]:
    """The arguments whose memory it did reuse."""
    return _argument_indexes(module.child(Module.ALIASES).children(1), 2, 3)
