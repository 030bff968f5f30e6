"""Turns StableHLO that was lowered for a TPU into StableHLO that XLA's CPU compiler accepts."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import kernels, private
from .custom_calls import SUBSTITUTES
from .detour import CALLBACK_TARGET, FIRST_HOST_CALLBACK
from .hlo import BY_PJRT_TYPE
from .wire import Code, DeviceError

_MEMORY_KIND = "mhlo.memory_kind"
_MEMORY_KINDS = ("device", "pinned_host", "unpinned_host")  # numbered as in the plugin
_SHARDINGS = ("mhlo.sharding", "sdy.sharding")


class HostCall(NamedTuple):
    channel: int
    result: jax.ShapeDtypeStruct | None  # what a receive waits for; None for a send


class Rewritten(NamedTuple):
    module: ir.Module
    output_memories: dict[int, int]  # those that are not in HBM
    host_calls: list[HostCall]


def _array_type(value: Any) -> jax.ShapeDtypeStruct:
    tensor = ir.RankedTensorType(value.type)
    for element in BY_PJRT_TYPE.values():
        if private.ir_type_of(np.dtype(element.dtype)) == tensor.element_type:
            return jax.ShapeDtypeStruct(tensor.shape, element.dtype)
    raise DeviceError(Code.UNIMPLEMENTED, f"The virtual TPU has no arrays of type {tensor}.")


def _named(attributes: Any) -> dict[str, Any]:
    items = (attributes[index] for index in range(len(attributes)))
    return {item.name: item.attr for item in items}


def _replace(operation: Any, values: Any) -> None:
    for old, new in zip(operation.results, values, strict=True):
        old.replace_all_uses_with(new)
    operation.erase()


def _replace_custom_call(module: ir.Module, call: Any) -> None:
    target = call.attributes["call_target_name"].value
    if target == "annotate_device_placement":
        _replace(call, call.operands)
    elif target in SUBSTITUTES:
        config = _named(call.attributes).get("backend_config")
        is_array = len(call.results) > 0 and isinstance(call.results[0].type, ir.RankedTensorType)
        shape = tuple(call.results[0].type.shape) if is_array else ()
        function = SUBSTITUTES[target](shape, getattr(config, "value", ""))
        body = jax.jit(function).lower(*map(_array_type, call.operands)).as_text()
        name = private.merge_modules(module, target, ir.Module.parse(body))
        with ir.InsertionPoint(call):
            replacement = ir.Operation.create(
                "func.call",
                [result.type for result in call.results],
                list(call.operands),
                {"callee": ir.FlatSymbolRefAttr.get(name)},
            )
        _replace(call, replacement.results)


def _replace_host_transfer(transfer: Any, host_calls: list[HostCall]) -> None:
    """A send or receive becomes the CPU's Python callback, with the same operands and results."""
    attributes = transfer.attributes
    if "is_host_transfer" not in attributes or not attributes["is_host_transfer"].value:
        raise DeviceError(
            Code.UNIMPLEMENTED,
            "The virtual TPU cannot run XLA's send and recv between devices. Use "
            "torch.distributed's, or a collective permute.",
        )
    channel = stablehlo.ChannelHandle(attributes["channel_handle"]).handle
    result = _array_type(transfer.results[0]) if transfer.name == "stablehlo.recv" else None
    index = ir.IntegerAttr.get(
        ir.IntegerType.get_unsigned(64), FIRST_HOST_CALLBACK + len(host_calls)
    )
    host_calls.append(HostCall(channel, result))
    with ir.InsertionPoint(transfer):
        callback = ir.Operation.create(
            "stablehlo.custom_call",
            [value.type for value in transfer.results],
            list(transfer.operands),
            {
                "call_target_name": ir.StringAttr.get(CALLBACK_TARGET),
                "has_side_effect": ir.BoolAttr.get(True),
                "api_version": ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1),
                "mhlo.backend_config": ir.DictAttr.get({"index": index}),
                **{name: attributes[name] for name in _SHARDINGS if name in attributes},
            },
        )
    _replace(transfer, callback.results)


def _attribute_lists(function: Any, name: str, count: int) -> list[dict[str, Any]]:
    if name not in function.attributes:
        return [{} for _ in range(count)]
    return [_named(ir.DictAttr(item)) for item in function.attributes[name]]


def _rewrite_signature(main: Any, donors: set[int]) -> dict[int, int]:
    """Marks the donors, and takes out the memory kinds, since the CPU has only one."""
    arguments = _attribute_lists(main, "arg_attrs", len(main.type.inputs))
    results = _attribute_lists(main, "res_attrs", len(main.type.results))
    for index in donors:
        arguments[index]["jax.buffer_donor"] = ir.BoolAttr.get(True)
    memories = {
        index: _MEMORY_KINDS.index(result[_MEMORY_KIND].value)
        for index, result in enumerate(results)
        if _MEMORY_KIND in result
    }
    for name, lists in ("arg_attrs", arguments), ("res_attrs", results):
        for attributes in lists:
            attributes.pop(_MEMORY_KIND, None)
        main.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(a) for a in lists])
    return memories


def _find(module: ir.Module, *names: str) -> list[Any]:
    found = []

    def visit(operation: Any) -> ir.WalkResult:
        if operation.name in names:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    module.operation.walk(visit)
    return found


def _deserialize(code: bytes, context: ir.Context) -> ir.Module:
    """jaxlib's own error says only that it failed."""
    problems = []

    def keep(diagnostic: ir.Diagnostic) -> bool:
        problems.append(str(diagnostic))
        return True

    with context.attach_diagnostic_handler(keep):
        try:
            return private.read_stablehlo(code, context)
        except jax.errors.JaxRuntimeError as error:
            message = f"The virtual TPU cannot read this program: {(problems or [str(error)])[0]}"
            raise DeviceError(Code.INVALID_ARGUMENT, message) from error


def for_cpu(code: bytes, donors: set[int]) -> Rewritten:
    host_calls: list[HostCall] = []
    with private.ir_context() as context, ir.Location.unknown():
        module = _deserialize(code, context)
        kernels.substitute(module)
        for operation in _find(module, "stablehlo.custom_call", "stablehlo.send", "stablehlo.recv"):
            if operation.name == "stablehlo.custom_call":
                _replace_custom_call(module, operation)
            else:
                _replace_host_transfer(operation, host_calls)
        symbols = ir.SymbolTable(module.operation)
        if "main" not in symbols:
            raise DeviceError(Code.INVALID_ARGUMENT, "The program has no function `main`.")
        main = symbols["main"]
        return Rewritten(module, _rewrite_signature(main, donors), host_calls)
