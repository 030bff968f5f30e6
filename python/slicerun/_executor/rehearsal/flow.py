"""Follows the values of a StableHLO module whose calls have been inlined."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from jaxlib.mlir import ir

from .. import editing

WHILE = "stablehlo.while"
BRANCHES = ("stablehlo.case", "stablehlo.if")
MANUAL = "sdy.manual_computation"
CUSTOM_CALL = "stablehlo.custom_call"

_ALIASES = {
    "stablehlo.optimization_barrier",
    "sdy.sharding_constraint",
    "sdy.reshard",
    "sdy.propagation_barrier",
    "Sharding",
}


def name_of(operation: Any) -> str:
    """A custom call goes by its target."""
    name: str = operation.name
    return operation.attributes["call_target_name"].value if name == CUSTOM_CALL else name


def origin(value: Any) -> tuple[Any, int, bool]:
    """The operation that makes a value, its number there, and whether it is a block's argument."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        return owner.owner.operation, ir.BlockArgument(value).arg_number, True
    return owner.operation, ir.OpResult(value).result_number, False


def returned(operation: Any, region: int) -> Any:
    return editing.terminator(operation.regions[region].blocks[0]).operands


def alias_of(operation: Any, index: int) -> Any:
    """The value that a result only hands on, or None."""
    name = name_of(operation)
    if name in _ALIASES and not isinstance(operation.results[index].type, ir.TupleType):
        return operation.operands[index]
    if name != "stablehlo.get_tuple_element":
        return None
    maker, _, is_argument = origin(operation.operands[0])
    while not is_argument and name_of(maker) in _ALIASES:
        maker, _, is_argument = origin(maker.operands[0])
    is_known = maker.name == "stablehlo.tuple"
    return maker.operands[operation.attributes["index"].value] if is_known else None


def inside(operation: Any) -> Iterator[Any]:
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield inner
                yield from inside(inner)


def captured(operation: Any) -> list[Any]:
    """The values from outside that its regions use, such as a comparator's constants."""
    used = (operand for inner in inside(operation) for operand in inner.operands)
    return [value for value in used if not _is_within(origin(value)[0], operation)]


def _is_within(operation: Any, outer: Any) -> bool:
    return operation == outer or outer in enclosing(operation)


def enclosing(operation: Any) -> list[Any]:
    """From the inside out."""
    found = []
    while (operation := operation.parent) is not None:
        found.append(operation)
    return found
