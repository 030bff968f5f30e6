"""Small steps in finding and replacing the operations of a StableHLO module."""

from __future__ import annotations

from collections.abc import Callable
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


def named(attributes: Any) -> dict[str, Any]:
    items = (attributes[index] for index in range(len(attributes)))
    return {item.name: item.attr for item in items}


def find(module: ir.Module, *names: str) -> list[Any]:
    found = []

    def visit(operation: Any) -> ir.WalkResult:
        if operation.name in names:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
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


def replace_with_traced(
    module: ir.Module, operation: Any, name: str, function: Callable[..., Any]
) -> None:
    """`function` is written in JAX, and takes the operands."""
    lowered = jax.jit(function, keep_unused=True).lower(*map(array_type, operation.operands))
    body = ir.Module.parse(lowered.as_text())
    replace_with_call(operation, private.merge_modules(module, name, body))
