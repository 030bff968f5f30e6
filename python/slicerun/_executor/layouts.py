"""Chooses an automatic layout as a TPU does: by a constraint, or to make a transpose free."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jaxlib.mlir import ir

_ELEMENTWISE = ("add", "subtract", "multiply", "divide", "negate", "convert")
_PLACEMENTS = ("sdy.sharding_constraint", "Sharding", "annotate_device_placement")
_KEEP_THE_LAYOUT = {*_PLACEMENTS, *(f"stablehlo.{name}" for name in _ELEMENTWISE)}


def _name(operation: Any) -> str:
    is_call = operation.name == "stablehlo.custom_call"
    return str(operation.attributes["call_target_name"].value if is_call else operation.name)


def _source(value: Any) -> tuple[Any, list[int]]:
    """The array that `value` takes its layout from, and its axis for each of `value`'s."""
    axes = list(range(value.type.rank))
    while not isinstance(operation := value.owner, ir.Block):
        if operation.name == "stablehlo.transpose":
            permutation = list(ir.DenseI64ArrayAttr(operation.attributes["permutation"]))
            axes = [permutation[axis] for axis in axes]
        elif _name(operation) not in _KEEP_THE_LAYOUT:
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
    elif _name(source.owner) == "LayoutConstraint":
        order = list(ir.DenseIntElementsAttr(source.owner.attributes["result_layouts"][0]))
    order = [axes.index(axis) for axis in order]
    return "" if order == row_major else "{" + ",".join(map(str, order)) + "}"
