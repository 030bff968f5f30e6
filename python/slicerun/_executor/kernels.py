"""The custom calls that come with Pallas: its kernels, and arrays that start out unwritten.

A kernel that JAX lowers in the job is ordinary operations by now; see `_pallas`. One of torch_xla's
has them in its config.
"""

from __future__ import annotations

import contextlib
import json
from typing import Any

import jax.numpy as jnp
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import editing, private
from .wire import Code, DeviceError


def _config(call: Any) -> dict[str, Any]:
    text = getattr(editing.named(call.attributes).get("backend_config"), "value", "")
    with contextlib.suppress(ValueError):
        if isinstance(config := json.loads(text), dict):
            return config
    return {}


def _signature(inputs: Any, results: Any) -> str:
    return str(ir.FunctionType.get(list(inputs), list(results)))


def _inline_kernel(module: ir.Module, call: Any) -> None:
    config = _config(call)
    if "stablehlo" not in config:
        name = getattr(editing.named(call.attributes).get("kernel_name"), "value", "without a name")
        raise DeviceError(
            Code.UNIMPLEMENTED,
            f"The virtual TPU cannot run the Pallas kernel {name} (tpu_custom_call), which has "
            "come as code for a real TPU. The job itself must trace it, with JAX 0.7.1 or later "
            "and not through jax.export. Or pass interpret=True to pallas_call.",
        )
    body = ir.Module.parse(config["stablehlo"])
    main = ir.SymbolTable(body.operation)["main"].type
    results = [result.type for result in call.results]
    is_tuple = len(results) == 1 and isinstance(results[0], ir.TupleType)
    if is_tuple:
        results = [results[0].get_type(index) for index in range(results[0].num_types)]
    wanted = _signature(main.inputs, main.results)
    given = _signature([operand.type for operand in call.operands], results)
    if given != wanted:
        raise DeviceError(
            Code.INVALID_ARGUMENT,
            f"The Pallas kernel {config['kernel']} was traced as {wanted}, and called as {given}.",
        )
    callee = ir.FlatSymbolRefAttr.get(private.merge_modules(module, "kernel", body))
    with ir.InsertionPoint(call):
        values = ir.Operation.create("func.call", results, list(call.operands), {"callee": callee})
        editing.replace(call, [stablehlo.tuple(values.results)] if is_tuple else values.results)


def _allocate(module: ir.Module, call: Any) -> None:
    array = editing.array_type(call.results[0])
    editing.replace_with_traced(module, call, "empty", lambda: jnp.zeros(array.shape, array.dtype))


def substitute(module: ir.Module) -> None:
    for call in editing.find(module, "stablehlo.custom_call"):
        target = call.attributes["call_target_name"].value
        if target == "tpu_custom_call":
            _inline_kernel(module, call)
        elif target == "AllocateBuffer":
            _allocate(module, call)
