"""Refuses what the CPU's compiler would accept, and JAX's own tests say that a TPU's does not."""

from __future__ import annotations

import re
from typing import Any

import jax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import editing, private
from .wire import Code, DeviceError

_COMPLEX128 = "complex<f64>"
_DOT_ALGORITHMS = {("bf16", "bf16", "f32", passes) for passes in (1, 3, 6)}
# libtpu has thousands of options, and publishes no list of them.
_MAY_BE_LIBTPUS = re.compile(r"No such compile option: '(xla|megascale|tpu)_")
_EMPTY_PROGRAM = "func.func @main() { return }"

_accepted_options: set[tuple[str, Any]] = set()


def _check_dot(dot: Any) -> None:
    if "algorithm" not in dot.attributes:
        return
    algorithm = stablehlo.DotAlgorithm(dot.attributes["algorithm"])
    types = algorithm.lhs_precision_type, algorithm.rhs_precision_type, algorithm.accumulation_type
    passes = algorithm.num_primitive_operations
    if (*map(str, types), passes) not in _DOT_ALGORITHMS:
        name = "_".join(map(str, types)).upper() + (f"_X{passes}" if passes > 1 else "")
        raise DeviceError(
            Code.UNIMPLEMENTED,
            f"The dot algorithm {name} is not supported on TPU. Use BF16_BF16_F32, with or without "
            "_X3 or _X6, or a lax.Precision.",
        )


def _check_fft(fft: Any) -> None:
    if any("f64" in str(value.type) for value in (*fft.operands, *fft.results)):
        message = "An FFT of 64-bit floats is not supported on TPU. Use float32 or complex64."
        raise DeviceError(Code.UNIMPLEMENTED, message)


def check_program(module: ir.Module, main: Any) -> None:
    checks = {"stablehlo.dot_general": _check_dot, "stablehlo.fft": _check_fft}
    for operation in editing.find(module, *checks):
        checks[operation.name](operation)
    if _COMPLEX128 in str(main.type):
        message = "Element type C128 is not supported on TPU. Use complex64."
        raise DeviceError(Code.INVALID_ARGUMENT, message)


def check_options(client: Any, options: bytes) -> None:
    """XLA checks the names and values that it knows, and only when it compiles."""
    device = client.local_devices()[0]
    for option in set(private.option_overrides(options)) - _accepted_options:
        alone = private.options_for_one(device, [option])
        try:
            client.compile_and_load(_EMPTY_PROGRAM, private.device_list([device]), alone)
        except jax.errors.JaxRuntimeError as error:
            if not _MAY_BE_LIBTPUS.search(str(error)):
                raise
        _accepted_options.add(option)
