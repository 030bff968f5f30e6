"""Chooses the stand-ins that one would be wrong for: a script's checks of its numbers must pass.

Every array is taken to be finite, and every unknown number to be one. That settles tests for NaN
and infinity, comparisons of single numbers, and the logic and the counts that are built on them.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Optional

import graphlib
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import flow
from .shard import Shard


class _Number(NamedTuple):
    value: float
    is_verdict: bool  # it follows from a check, and is not just a constant or an input


_Guess = Optional[_Number]
_Rule = tuple[Callable[..., _Guess], Sequence[Any]]  # and the values whose guesses it takes

_MOVES = {"broadcast_in_dim", "reshape", "transpose", "convert", "slice", "dynamic_slice"}
_MOVES |= {"all_reduce", "all_gather", "reduce"}


def _same(guess: _Guess) -> _Guess:
    return guess


def _verdict(value: float) -> _Number:
    return _Number(float(value), True)


def _negate(guess: _Guess) -> _Guess:
    return guess and _verdict(not guess.value)


def _combination(choose: Callable[..., float]) -> Callable[..., _Guess]:
    def combine(*guesses: _Guess) -> _Guess:
        verdicts = [guess.value for guess in guesses if guess and guess.is_verdict]
        return _verdict(choose(verdicts)) if verdicts else None

    return combine


def _count(*guesses: _Guess) -> _Guess:
    """A sum of failed checks is zero."""
    is_zero = all(guess and not guess.value for guess in guesses)
    return _combination(max)(*guesses) if is_zero else None


_LOGIC = {
    "not": _negate,
    "and": _combination(min),
    "or": _combination(max),
    "concatenate": _combination(max),
}


def _comparison(compare: Any) -> _Rule:
    direction = stablehlo.ComparisonDirectionAttr(compare.attributes["comparison_direction"]).value
    holds = getattr(operator, direction.lower())
    left, right = compare.operands
    is_settled = left == right or math.prod(left.type.shape) == 1

    def decide(*guesses: _Guess) -> _Guess:
        numbers = [guess.value if guess else 1.0 for guess in guesses]
        return _verdict(holds(*numbers)) if is_settled or any(map(math.isinf, numbers)) else None

    return decide, [left, right]


def _constant(constant: Any) -> _Guess:
    elements = ir.DenseElementsAttr(constant.attributes["value"])
    number = getattr(elements.get_splat_value(), "value", None) if elements.is_splat else None
    return None if number is None else _Number(float(number), False)


def _is_whole_number(value: Any) -> bool:
    return isinstance(getattr(value.type, "element_type", None), ir.IntegerType)


def _rule(value: Any) -> _Rule:
    operation, index, is_argument = flow.origin(value)
    name = operation.name.removeprefix("stablehlo.")
    if operation.name in (flow.WHILE, flow.MANUAL):
        ends = operation.operands if is_argument else flow.returned(operation, -1)
        return _same, [ends[index]]
    if (alias := flow.alias_of(operation, index)) is not None:
        return _same, [alias]
    if name in _MOVES:
        return _same, [operation.operands[index]]
    if name == "compare":
        return _comparison(operation)
    if name in _LOGIC and _is_whole_number(value):
        return _LOGIC[name], list(operation.operands)
    if name == "add" and _is_whole_number(value):
        return _count, list(operation.operands)
    guess = _verdict(True) if name == "is_finite" else None
    if name in ("constant", "sdy.constant"):
        guess = _constant(operation)
    return lambda: guess, []


class Guesses:
    def __init__(self, outputs: Sequence[Any]) -> None:
        self._outputs = outputs
        self._arguments: dict[Any, int] = {}
        rules: dict[Any, _Rule] = {}
        waiting = list(outputs)
        while waiting:
            if (value := waiting.pop()) in rules:
                continue
            operation, index, _ = flow.origin(value)
            if operation.name == "func.func":
                self._arguments[value] = index
            else:
                rules[value] = _rule(value)
                waiting += rules[value][1]
        order = graphlib.TopologicalSorter({value: rule[1] for value, rule in rules.items()})
        self._steps = [(value, *rules[value]) for value in order.static_order() if value in rules]

    def given(self, arguments: Sequence[Shard]) -> list[float | None]:
        """For each output, what all its elements are; None if any stand-in will do."""
        guesses: dict[Any, _Guess] = {}
        for value, index in self._arguments.items():
            number, is_verdict = arguments[index].number(), arguments[index].value is None
            guesses[value] = None if number is None else _Number(number, is_verdict)
        for value, function, operands in self._steps:
            guesses[value] = function(*(guesses[operand] for operand in operands))
        found = (guesses[value] for value in self._outputs)
        return [guess.value if guess and guess.is_verdict else None for guess in found]
