"""Chooses a result's automatic layout so that a transpose is free, as a TPU's compiler does."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir

_ELEMENTWISE = ("add", "subtract", "multiply", "divide", "negate", "convert")
_KEEP_THE_LAYOUT = {"sdy.sharding_constraint", *(f"stablehlo.{name}" for name in _ELEMENTWISE)}


def _source(value: Any) -> tuple[Any, list[int]]:
    """The array that `value` takes its layout from, and its axis for each of `value`'s."""
    axes = list(range(value.type.rank))
    while not isinstance(operation := value.owner, ir.Block):
        if operation.name == "stablehlo.transpose":
            permutation = list(ir.DenseI64ArrayAttr(operation.attributes["permutation"]))
            axes = [permutation[axis] for axis in axes]
        elif operation.name not in _KEEP_THE_LAYOUT:
            break
        value = operation.operands[0]
    return value, axes


def automatic(result: Any, arguments: Sequence[str]) -> str:
    """Layouts are as XLA prints them, from minor to major, and empty for row-major."""
    source, axes = _source(result)
    row_major = order = list(reversed(range(len(axes))))
    if isinstance(source.owner, ir.Block):
        given = arguments[ir.BlockArgument(source).arg_number].strip("{}").partition(":")[0]
        order = [int(axis) for axis in given.split(",")] if given else row_major
    order = [axes.index(axis) for axis in order]
    return "" if order == row_major else "{" + ",".join(map(str, order)) + "}"
