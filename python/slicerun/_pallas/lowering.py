"""Takes the place of the TPU's lowering of a kernel, which still runs as a check."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import jax
from jax._src import config
from jax._src.interpreters import mlir
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from .._repairs.patch import Function, Patch
from . import cost, grid, older
from .memory import Unsupported, stored_type

_TARGET = "tpu_custom_call"
_REHEARSAL_VARIABLE = "SLICERUN_REHEARSAL"


def _check(original: Function, context: Any, operands: Any, parameters: dict[str, Any]) -> None:
    """Raises what a TPU's lowering would, and leaves nothing of it in the program."""
    scratch = ir.Operation.create("builtin.module", regions=1)
    try:
        with ir.InsertionPoint(scratch.regions[0].blocks.append()):
            original(context.replace(), *operands, **parameters)
    finally:
        scratch.erase()


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, Unsupported) else repr(error)
        raise NotImplementedError(
            f"The virtual TPU cannot run the Pallas kernel {name}, which a TPU's lowering "
            f"accepts: {reason}"
        ) from error


@contextlib.contextmanager
def _lenient() -> Iterator[None]:
    """The checks that a script has asked for are for its own code, and not for ours."""
    ranks, types = jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard")
    with config._check_vma(False), ranks, types:
        yield


def _is_for_torch_xla() -> bool:
    return any(
        frame.f_code.co_name == "trace_pallas" for frame, _ in traceback.walk_stack(sys._getframe())
    )


def _as_payload(context: Any, operands: Any, name: str, run: Function) -> Any:
    """torch_xla keeps only a custom call's config. The executor finds the kernel's code there."""
    arrays = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in context.avals_in]
    traced = jax.jit(run, keep_unused=True).trace(*arrays)
    if any("Debug" in type(effect).__name__ for effect in traced.jaxpr.effects):
        raise Unsupported("it prints, and torch_xla has no way back to the host")
    code = traced.lower(lowering_platforms=("cpu",)).as_text()
    return stablehlo.CustomCallOp(
        [
            ir.RankedTensorType.get(array.shape, mlir.dtype_to_ir_type(array.dtype))
            for array in context.avals_out
        ],
        operands,
        call_target_name=_TARGET,
        backend_config=ir.StringAttr.get(json.dumps({"kernel": name, "stablehlo": code})),
    ).results


def _plain(arrays: Any) -> list[Any]:
    """Without memory spaces, and without shard_map's record of what varies between devices."""
    return [jax.core.ShapedArray(array.shape, stored_type(array.dtype)) for array in arrays]


def _label_last_kernel(name: str, counted: cost.Cost) -> None:
    """A rehearsal keeps the TPU's own call, with its cost in the place of its code."""
    operations = ir.InsertionPoint.current.block.operations
    for index in reversed(range(len(operations))):
        attributes = operations[index].attributes
        if "call_target_name" in attributes and attributes["call_target_name"].value == _TARGET:
            config = json.dumps({"kernel": name, **counted._asdict()})
            attributes["backend_config"] = ir.StringAttr.get(config)
            return


def _substitute(
    run: Function, count: Callable[..., cost.Cost], kernels_of: Callable[[dict[str, Any]], Any]
) -> Function:
    def lower(original: Function, context: Any, /, *operands: Any, **parameters: Any) -> Any:
        # An exported program may be meant for a real TPU.
        if context.module_context.lowering_parameters.for_export:
            return original(context, *operands, **parameters)
        name = parameters.get("name") or kernels_of(parameters)[0].debug_info.func_name
        if os.environ.get(_REHEARSAL_VARIABLE):
            results = original(context, *operands, **parameters)
            arrays = _plain([*context.avals_in, *context.avals_out])
            _label_last_kernel(name, count(name, parameters, arrays))
            return results
        _check(original, context, operands, parameters)
        mesh = getattr(context.module_context.axis_context, "mesh", None)
        function = functools.partial(run, name, dict(mesh.shape) if mesh else {}, parameters)
        with _naming(name), _lenient():
            if _is_for_torch_xla():
                return _as_payload(context, operands, name, function)
            plain = context.replace(
                avals_in=_plain(context.avals_in), avals_out=_plain(context.avals_out)
            )
            return mlir.lower_fun(older.without_refs(function))(plain, *operands)

    return lower


def interpret_kernels(patch: Patch, registration: Any) -> None:
    from jax._src.pallas import core

    warnings.filterwarnings("ignore", "libtpu Python package is not installed")
    rule = "pallas_call_tpu_lowering_rule"
    patch.replace(
        registration, rule, _substitute(grid.run_grid, cost.of_grid, lambda p: [p["jaxpr"]])
    )
    if older.IS_RUNNING:  # and so there is no other rule
        older.accept_any_libtpu(patch, registration)
        return
    patch.replace(
        registration,
        "mpmd_map_tpu_lowering_rule",
        _substitute(grid.run_cores, cost.of_cores, lambda p: p["jaxprs"]),
    )
    core.register_lowering_rule(
        registration.tpu_core.CompilerParams, getattr(registration, rule), "tpu"
    )
