"""Small steps in finding and replacing the operations of a StableHLO module."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jaxlib.mlir import ir

from . import private
from .hlo import BY_PJRT_TYPE
from .wire import Code, DeviceError


def array_type(value: Any) -> jax.ShapeDtypeStruct:
    tensor = ir.RankedTensorType(value.type)
    for element in BY_PJRT_TYPE.values():
        if private.ir_type_of(np.dtype(element.dtype)) == tensor.element_type:
            return jax.ShapeDtypeStruct(tensor.shape, element.dtype)
    raise DeviceError(Code.UNIMPLEMENTED, f"The virtual TPU has no arrays of type {tensor}.")


def tensor_type(sizes: Sequence[int], dtype: Any) -> Any:
    return ir.RankedTensorType.get(list(sizes), private.ir_type_of(np.dtype(dtype)))


def terminator(block: Any) -> Any:
    return block.operations[len(block.operations) - 1]


def named(attributes: Any) -> dict[str, Any]:
    items = (attributes[index] for index in range(len(attributes)))
    return {item.name: item.attr for item in items}


def rename(module: ir.Module, name: str) -> str:
    """Returns the name that it had."""
    attributes = module.operation.attributes
    before = ir.StringAttr(attributes["sym_name"]).value if "sym_name" in attributes else "main"
    attributes["sym_name"] = ir.StringAttr.get(name, module.context)
    return str(before)


def find(scope: Any, *names: str) -> list[Any]:
    found = []

    def visit(operation: Any) -> ir.WalkResult:
        if operation.name in names:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    scope.operation.walk(visit)
    return found


def replace(operation: Any, values: Any) -> None:
    for old, new in zip(operation.results, values, strict=True):
        old.replace_all_uses_with(new)
    operation.erase()


def replace_with_call(operation: Any, callee: str) -> None:
    with ir.InsertionPoint(operation), operation.location:
        call = ir.Operation.create(
            "func.call",
            [result.type for result in operation.results],
            list(operation.operands),
            {"callee": ir.FlatSymbolRefAttr.get(callee)},
        )
    replace(operation, call.results)


def call_traced(module: ir.Module, function: Callable[..., Any], *operands: Any) -> Sequence[Any]:
    """`function` is written in JAX."""
    with jax.enable_x64(True):
        traced = jax.jit(function, keep_unused=True).trace(*map(array_type, operands))
        body = ir.Module.parse(traced.lower().as_text())
    results = [tensor_type(array.shape, array.dtype) for array in jax.tree.leaves(traced.out_info)]
    callee = ir.FlatSymbolRefAttr.get(private.merge_modules(module, "traced", body))
    return list(ir.Operation.create("func.call", results, operands, {"callee": callee}).results)


def replace_with_traced(
    module: ir.Module, operation: Any, name: str, function: Callable[..., Any]
) -> None:
    """`function` is written in JAX, and takes the operands."""
    lowered = jax.jit(function, keep_unused=True).lower(*map(array_type, operation.operands))
    body = ir.Module.parse(lowered.as_text())
    replace_with_call(operation, private.merge_modules(module, name, body))
