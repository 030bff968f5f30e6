"""Decides the fate of each custom call: the CPU's compiler gets it, or a plainer form, or nothing.

A custom call may hold addresses in the job's process, or name code that the executor has not
loaded. So one that is not known to be safe is refused.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import editing
from .wire import Code, DeviceError

_KNOWN_TO_THE_CPU = re.compile(
    r"""Sharding | SPMDFullToShardShape | SPMDShardToFullShape | xla\.sdy\..*
    | (mhlo|chlo|stablehlo)\..* | shape_assertion
    | Qr | Eigh | ProductOfElementaryHouseholderReflectors | TopK | lapack_\w+_ffi
    | CreateBuffer | Pin | Unpin | dce_sink
    | (all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)-(start|done)
    | ragged_all_to_all | CustomSPMDPartitioning""",
    re.VERBOSE,
)

# These say where or when an array is to be, and leave its value alone.
_HINTS = (
    "annotate_device_placement",
    "MoveToHost",
    "MoveToDevice",
    "LayoutConstraint",
    "compute-on-done",
    "xla.async_dynamic_update_slice_done",
)


def _drop_hint(call: Any) -> None:
    editing.replace(call, call.operands)


def _sort_for_top_k(call: Any) -> None:
    """Without this flag, a long axis becomes the TPU's own PartialReduce."""
    config = editing.named(ir.DictAttr(call.attributes["mhlo.backend_config"]))
    config["is_fallback"] = ir.BoolAttr.get(True)
    call.attributes["mhlo.backend_config"] = ir.DictAttr.get(config)


def _compute_at_once(call: Any) -> None:
    editing.replace_with_call(call, call.attributes["called_computations"][0].value)


def _update_at_once(call: Any) -> None:
    array, update, *start = call.operands
    with ir.InsertionPoint(call):
        updated = stablehlo.dynamic_update_slice(array, update, start)
    editing.replace(call, [updated])


_ADAPTERS: dict[str, Callable[[Any], None]] = {
    **dict.fromkeys(_HINTS, _drop_hint),
    "control_dep": lambda call: call.erase(),  # it only orders two computations
    "ApproxTopK": _sort_for_top_k,
    "compute-on-start": _compute_at_once,
    "xla.async_dynamic_update_slice_start": _update_at_once,
}


def make_plain(call: Any, target: str) -> bool:
    """False if it has no plainer form."""
    if adapter := _ADAPTERS.get(target):
        adapter(call)
    return adapter is not None


def adapt_custom_call(call: Any, target: str) -> None:
    if not make_plain(call, target) and not _KNOWN_TO_THE_CPU.fullmatch(target):
        message = f"The virtual TPU cannot run the custom call {target}."
        raise DeviceError(Code.UNIMPLEMENTED, message)


def adapt_composite(module: ir.Module, composite: Any) -> None:
    """The CPU's compiler turns this composite back into an instruction that it cannot emit."""
    if composite.attributes["name"].value == "chlo.scan":
        editing.replace_with_call(composite, composite.attributes["decomposition"].value)
        return
    if composite.attributes["name"].value != "chlo.ragged_dot":
        return
    settings = editing.named(ir.DictAttr(composite.attributes["composite_attributes"]))
    left_batch, right_batch, left_summed, right_summed, ragged, groups = (
        tuple(ir.DenseIntElementsAttr(axes)) for axes in settings["ragged_dot_dimension_numbers"]
    )
    product = functools.partial(
        jax.lax.ragged_dot_general,
        ragged_dot_dimension_numbers=jax.lax.RaggedDotDimensionNumbers(
            ((left_summed, right_summed), (left_batch, right_batch)), ragged, groups
        ),
        preferred_element_type=editing.array_type(composite.results[0]).dtype,
    )
    with jax.enable_x64(True):  # or 64-bit operands would be traced as 32-bit ones
        editing.replace_with_traced(module, composite, "ragged_dot", product)
