"""The function with which a collective reduces, in NumPy."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import hlo
from .hlo import Computation, Instruction
from .proto import Proto
from .wire import Code, DeviceError

Array = NDArray[Any]

_NAMES = {"add": "sum", "multiply": "product", "maximum": "max", "minimum": "min"}
_USUAL: dict[str, np.ufunc] = {
    "sum": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
# By opcode, or for a comparison by its direction.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **_USUAL,
    "subtract": np.subtract,
    "divide": np.divide,
    "negate": np.negative,
    "abs": np.abs,
    "not": np.invert,
    "sqrt": np.sqrt,
    "exponential": np.exp,
    "exponential-minus-one": np.expm1,
    "log": np.log,
    "log-plus-one": np.log1p,
    "tanh": np.tanh,
    "is-finite": np.isfinite,
    "select": np.where,
    "convert": np.asarray,
    "copy": np.asarray,
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}
# The field of XLA's LiteralProto that holds each type of constant.
_FLOAT_FIELDS = {"f32": 8, "f64": 9, "f16": 11, "bf16": 13}
_INTEGER_FIELDS = {"pred": 2, "s32": 4, "s64": 5, "u32": 6, "u64": 7}


class _Step(NamedTuple):
    """An expression. A parameter's value is its number, and a constant's is its bytes."""

    name: str
    dtype: Any
    operands: tuple[_Step, ...] = ()
    value: Any = None

    def evaluate(self, pair: tuple[Array, Array]) -> Array:
        if self.name == "parameter":
            return pair[int(self.value)]
        if self.name == "constant":
            return np.frombuffer(self.value, self.dtype).reshape(())
        operands = (operand.evaluate(pair) for operand in self.operands)
        return np.asarray(_FUNCTIONS[self.name](*operands)).astype(self.dtype, copy=False)


def _refusal(what: str) -> DeviceError:
    message = f"The virtual TPU cannot reduce across devices with a function that uses {what}."
    return DeviceError(Code.UNIMPLEMENTED, message)


def _constant(literal: Proto, element: hlo.ElementType) -> bytes:
    if element.name in _FLOAT_FIELDS:
        return literal.blob(_FLOAT_FIELDS[element.name])
    if element.name in _INTEGER_FIELDS:
        bits = np.uint64(literal.integer(_INTEGER_FIELDS[element.name]))
        return bytes(bits.astype(element.dtype).tobytes())
    raise _refusal(f"a constant of type {element.name}")


def _expression(
    identity: int, computations: Mapping[int, Proto], arguments: tuple[_Step, ...] = ()
) -> _Step:
    steps: dict[int, _Step] = {}
    for instruction in computations[identity].children(Computation.INSTRUCTIONS):
        opcode = instruction.text(Instruction.OPCODE)
        name = instruction.text(Instruction.DIRECTION) or _NAMES.get(opcode, opcode)
        element = next(hlo.leaves(instruction.child(Instruction.SHAPE))).element
        sources = instruction.integers(Instruction.OPERANDS)
        step = _Step(name, element.dtype, tuple(steps[i & hlo.LOCAL_ID] for i in sources))
        if opcode == "parameter":
            number = instruction.integer(Instruction.PARAMETER_NUMBER)
            step = arguments[number] if arguments else step._replace(value=number)
        elif opcode == "constant":
            step = step._replace(value=_constant(instruction.child(Instruction.LITERAL), element))
        elif opcode in ("fusion", "call"):
            step = _expression(instruction.integer(Instruction.CALLS), computations, step.operands)
        elif name not in _FUNCTIONS:
            raise _refusal(opcode)
        elif opcode == "divide" and element.name[0] in "su":
            raise _refusal("the division of integers")
        elif "TOTAL" in instruction.text(Instruction.COMPARISON_TYPE):
            raise _refusal("a comparison in total order")
        steps[instruction.integer(Instruction.ID) & hlo.LOCAL_ID] = step
    return steps[computations[identity].integer(Computation.ROOT) & hlo.LOCAL_ID]


def _unconverted(step: _Step) -> _Step:
    return _unconverted(step.operands[0]) if step.name == "convert" else step


class Reducer(NamedTuple):
    name: str
    expression: _Step | None = None  # unless it is one of the usual ones

    @classmethod
    def of(cls, identity: int, computations: Mapping[int, Proto]) -> Reducer:
        expression = _expression(identity, computations)
        last = _unconverted(expression)
        operands = [_unconverted(operand) for operand in last.operands]
        if last.name in _USUAL and {operand.value for operand in operands} == {0, 1}:
            return cls(last.name)
        return cls(f"a function that ends in {last.name}", expression)

    def combine(self, first: Array, second: Array, out: Array) -> None:
        if self.expression:
            out[...] = self.expression.evaluate((first, second))
        else:
            _USUAL[self.name](first, second, out=out)
