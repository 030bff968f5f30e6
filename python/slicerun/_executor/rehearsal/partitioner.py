"""Takes a program through XLA's partitioner and clean-ups, and stops before code is generated."""

from __future__ import annotations

from typing import Any

import jax
import numpy as np
from jaxlib.mlir import ir

from .. import editing, inspection, private
from ..hlo import Module
from ..inspection import Inspection
from ..placement import Placement
from ..proto import Proto, field
from ..rewrite import HostCall, Rewritten

_NARROW_TYPES = """
    bf16 f8e5m2 f8e4m3 f8e4m3fn f8e4m3b11fnuz f8e5m2fnuz f8e4m3fnuz f8e3m4 f8e8m0fnu f4e2m1fn s4 u4
"""
_WIDEN_TYPES = """
    all-reduce-promotion, change-op-data-type, cpu-dot-algorithm-rewriter, operand_upcaster,
    result_caster,
""" + "".join(f"float-normalization-{name}," for name in _NARROW_TYPES.split())
_DROP_HINTS = "cse_barrier_expander, strip-memory-placement-annotations,"
_TAKE_OPERATIONS_APART = """
    all_to_all_decomposer, associative-scan-rewriter, batched_gather_scatter_normalizer,
    bitcast_dtypes_expander, cholesky_expander, comparison-expander, convolution-canonicalization,
    convolution-group-converter, dot_decomposer, dynamic_padder, eigh_expander,
    elementary-function-expander, embedded_scatter_expansion, gather_expander, gather_simplifier,
    gemv-rewriter, logistic-expander, post_scatter_expansion_simplification, qr_expander,
    reduce-window-resizer, reduce-window-rewriter, rng-bit-generator-expander, rng-expander,
    scan_expander, scatter_expander, scatter_simplifier, select_and_scatter_expander,
    shuffle-expander, stochastic_convert_decomposer, topk-decomposer, topk-rewriter,
    tree_reduction_rewriter, triangular_solve_expander,
"""
_PREPARE_CODE = """
    after layout assignment, copy-insertion, cpu-all-reduce-combiner, cpu-parallel-task-assigner,
    dot-library-passes, fusion, fusion-wrapper, hlo normalization, layout-assignment,
    reshape-decomposer, shape-canonicalizer, simplification after layout assignment,
    small-while-loop-hoisting
"""
# The passes that serve only the CPU. A list of those to keep would be shorter, but XLA would then
# run the whole of each nested pipeline.
_SKIPPED = _WIDEN_TYPES + _DROP_HINTS + _TAKE_OPERATIONS_APART + _PREPARE_CODE
_FLAGS = [("xla_disable_hlo_passes", ",".join(map(str.strip, _SKIPPED.split(","))))]

# The pass serves the whole process from jaxlib's threads, so it tells programs apart by name.
_caught: dict[str, Proto | None] = {}


def _catch(data: bytes) -> None:
    module = Proto(data)
    if (key := module.text(Module.NAME)) in _caught:
        _caught[key] = module
        raise InterruptedError


private.add_pass_before_scheduling("rehearsal", _catch)


def _name_the_move(call: Any) -> None:
    """The partitioner knows a change of memory only by the names that a TPU's compiler gives it."""
    memory = ir.DictAttr(call.attributes["mhlo.frontend_attributes"])["_xla_buffer_placement"].value
    target = "MoveToHost" if memory.endswith("_host") else "MoveToDevice"
    call.attributes["call_target_name"] = ir.StringAttr.get(target)
    call.attributes["has_side_effect"] = ir.BoolAttr.get(False)


def adapt(module: ir.Module, host_calls: list[HostCall], inspections: list[Inspection]) -> None:
    for operation in editing.find(module, "stablehlo.custom_call", "stablehlo.send"):
        if operation.name == "stablehlo.send":
            host_calls.append(HostCall(len(host_calls), None))
        elif (target := operation.attributes["call_target_name"].value) == inspection.TARGET:
            inspections.append(Inspection(operation))
        elif target == "annotate_device_placement":
            _name_the_move(operation)
        elif target == "LayoutConstraint":
            editing.replace(operation, operation.operands)


def partition(client: Any, rewritten: Rewritten, options: bytes, placement: Placement) -> Proto:
    """One device's HloModuleProto."""
    module = rewritten.module
    key = f"rehearsed_{id(rewritten)}"
    name = editing.rename(module, key)
    # Nothing is loaded, so the client's one device can stand for them all.
    devices = np.zeros((placement.replicas, placement.partitions), int)
    _caught[key] = None
    with rewritten.partitioning.fully_answered():
        try:
            client.compile_and_load(
                module,
                private.device_list(client.local_devices()),
                private.cpu_options(options, devices, _FLAGS),
            )
        except jax.errors.JaxRuntimeError:
            if _caught[key] is None:
                raise
        finally:
            caught = _caught.pop(key)
    assert caught is not None
    return Proto(field(Module.NAME, name.encode()) + caught.without(Module.NAME))
