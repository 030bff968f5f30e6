"""Lets a loop write into a bfloat16 array in place, as a scan or a KV cache does.

The CPU's compiler has no bfloat16 operations, not even those that only move data. For each update
it would widen the whole array and narrow it again. So the updates, and the loops that carry their
arrays, work on the same bits as integers, and the compiler drops the casts that then meet.
"""

from __future__ import annotations

from typing import Any

from jaxlib.mlir import ir

from . import editing

_LOOP = "stablehlo.while"
_SCATTER = "stablehlo.scatter"


def _is_bfloat16(value: Any) -> bool:
    kind = value.type
    return isinstance(kind, ir.RankedTensorType) and isinstance(kind.element_type, ir.BF16Type)


def _as_bits(value: Any) -> Any:
    return ir.RankedTensorType.get(value.type.shape, ir.IntegerType.get_unsigned(16))


def _cast(value: Any, kind: Any) -> Any:
    return ir.Operation.create("stablehlo.bitcast_convert", [kind], [value])


def _take_bits(operation: Any, index: int) -> None:
    with ir.InsertionPoint(operation):
        operand = operation.operands[index]
        operation.operands[index] = _cast(operand, _as_bits(operand)).result


def _give_bits(value: Any, place: ir.InsertionPoint) -> None:
    """Its users go on seeing bfloat16."""
    with place:
        cast = _cast(value, value.type)
    value.replace_all_uses_except(cast.result, cast)
    value.set_type(_as_bits(value))


def _overwrites(update: Any) -> bool:
    if len(update.results) != 1 or not _is_bfloat16(update.results[0]):
        return False
    if update.name != _SCATTER:
        return True
    block = update.regions[0].blocks[0]
    return (
        len(block.operations) == 1 and editing.terminator(block).operands[0] == block.arguments[1]
    )


def _update_bits(update: Any) -> None:
    is_scatter = update.name == _SCATTER
    for index in 0, 2 if is_scatter else 1:
        _take_bits(update, index)
    for argument in update.regions[0].blocks[0].arguments if is_scatter else ():
        argument.set_type(_as_bits(argument))
    _give_bits(update.results[0], ir.InsertionPoint.after(update))


def _carry_bits(loop: Any, updated: set[Any]) -> None:
    condition, body = (region.blocks[0] for region in loop.regions)
    for index, result in enumerate(loop.results):
        if (
            result.type in updated
            and editing.terminator(body).operands[index] != body.arguments[index]
        ):
            _take_bits(loop, index)
            _take_bits(editing.terminator(body), index)
            for block in condition, body:
                _give_bits(block.arguments[index], ir.InsertionPoint.at_block_begin(block))
            _give_bits(result, ir.InsertionPoint.after(loop))


def update_bfloat16_as_bits(module: ir.Module) -> None:
    found = editing.find(module, _LOOP, _SCATTER, "stablehlo.dynamic_update_slice")
    loops = [operation for operation in found if operation.name == _LOOP]
    updates = [each for each in found if loops and each.name != _LOOP and _overwrites(each)]
    updated = {update.results[0].type for update in updates}
    for update in updates:
        _update_bits(update)
    for loop in loops if updates else ():
        _carry_bits(loop, updated)
