"""Turns StableHLO that was lowered for a TPU into StableHLO that XLA's CPU compiler accepts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import (
    bounded,
    editing,
    in_place,
    inspection,
    kernels,
    limits,
    operations,
    private,
    signature,
)
from .custom_calls import SUBSTITUTES
from .inspection import Inspection
from .partitioning import Partitioning
from .wire import Code, DeviceError

_CUSTOM_CALL = "stablehlo.custom_call"
_CALLBACK_TARGET = "xla_ffi_python_cpu_callback"
_SHARDINGS = ("mhlo.sharding", "sdy.sharding")


class HostCall(NamedTuple):
    channel: int
    result: jax.ShapeDtypeStruct | None  # what a receive waits for; None for a send


HostCaller = Callable[[HostCall, tuple[Any, ...]], tuple[Any, ...]]
Adapter = Callable[[ir.Module, list[HostCall], list[Inspection]], None]


class Rewritten(NamedTuple):
    module: ir.Module
    signature: signature.Signature
    host_calls: list[HostCall]
    inspections: list[Inspection]
    partitioning: Partitioning
    bounded_results: bounded.Shapes


def _replace_custom_call(module: ir.Module, call: Any, inspections: list[Inspection]) -> None:
    target = call.attributes["call_target_name"].value
    if target == inspection.TARGET:
        inspections.append(Inspection(call))
    elif target in SUBSTITUTES:
        config = editing.named(call.attributes).get("backend_config")
        is_array = len(call.results) > 0 and isinstance(call.results[0].type, ir.RankedTensorType)
        shape = tuple(call.results[0].type.shape) if is_array else ()
        function = SUBSTITUTES[target](shape, getattr(config, "value", ""))
        editing.replace_with_traced(module, call, target, function)
    else:
        operations.adapt_custom_call(call, target)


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
    result = editing.array_type(transfer.results[0]) if transfer.name == "stablehlo.recv" else None
    index = ir.IntegerAttr.get(ir.IntegerType.get_unsigned(64), len(host_calls))
    host_calls.append(HostCall(channel, result))
    with ir.InsertionPoint(transfer):
        callback = ir.Operation.create(
            _CUSTOM_CALL,
            [value.type for value in transfer.results],
            list(transfer.operands),
            {
                "call_target_name": ir.StringAttr.get(_CALLBACK_TARGET),
                "has_side_effect": ir.BoolAttr.get(True),
                "api_version": ir.IntegerAttr.get(ir.IntegerType.get_signless(32), 1),
                "mhlo.backend_config": ir.DictAttr.get({"index": index}),
                **{name: attributes[name] for name in _SHARDINGS if name in attributes},
            },
        )
    editing.replace(transfer, callback.results)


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


def adapt_for_cpu(
    module: ir.Module, host_calls: list[HostCall], inspections: list[Inspection]
) -> None:
    kernels.substitute(module)
    for composite in editing.find(module, "stablehlo.composite"):
        operations.adapt_composite(module, composite)
    for operation in editing.find(module, _CUSTOM_CALL, "stablehlo.send", "stablehlo.recv"):
        if operation.name == _CUSTOM_CALL:
            _replace_custom_call(module, operation, inspections)
        else:
            _replace_host_transfer(operation, host_calls)


@contextmanager
def opened(code: bytes, was_hlo: bool) -> Iterator[ir.Module]:
    """The module, with its context entered. Refuses what a TPU would."""
    with private.ir_context() as context, ir.Location.unknown():
        module = _deserialize(code, context)
        symbols = ir.SymbolTable(module.operation)
        if "main" not in symbols:
            raise DeviceError(Code.INVALID_ARGUMENT, "The program has no function `main`.")
        limits.check_program(module, symbols["main"])
        if not was_hlo:
            bounded.refuse_edges(symbols["main"])
        yield module


def finish(module: ir.Module, donors: set[int], adapter: Adapter) -> Rewritten:
    host_calls: list[HostCall] = []
    inspections: list[Inspection] = []

    def adapt(part: ir.Module) -> None:
        adapter(part, host_calls, inspections)

    main = ir.SymbolTable(module.operation)["main"]
    bounds = bounded.pack_edges(module, main)
    taken = signature.take_from(main, donors)
    adapt(module)
    return Rewritten(module, taken, host_calls, inspections, Partitioning(module, adapt), bounds)


def for_cpu(code: bytes, donors: set[int], was_hlo: bool) -> Rewritten:
    with opened(code, was_hlo) as module:
        in_place.update_bfloat16_as_bits(module)
        return finish(module, donors, adapt_for_cpu)
