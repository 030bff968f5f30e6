"""What torch_xla can ask for and the CPU's compiler accepts, but that must not run."""

from __future__ import annotations

from collections.abc import Callable

from . import hlo
from .hlo import Computation, Instruction, Module, Shape
from .proto import Proto
from .wire import Code, DeviceError

_TYPE_NAMES = {element.in_xla: element.name for element in hlo.BY_PJRT_TYPE.values()}
_WINDOW, _WINDOW_AXES, _PADDING_LOW, _PADDING_HIGH = 15, 1, 3, 4


def _check_width(instruction: Proto, name: str, *lacking: str) -> None:
    """A TPU builds 64-bit operations from 32-bit ones, but not those that torch_xla avoids."""
    shape = instruction.child(Instruction.SHAPE)
    if (element := _TYPE_NAMES.get(shape.integer(Shape.TYPE))) in lacking:
        raise DeviceError(
            Code.UNIMPLEMENTED,
            "While rewriting computation to not contain X64 element types, XLA encountered an HLO "
            f"for which this rewriting is not implemented: {element}{shape.integers(Shape.SIZES)} "
            f"{name}. Convert its operands to a 32-bit type.",
        )


def _check_integers(instruction: Proto) -> None:
    _check_width(instruction, instruction.text(Instruction.OPCODE), "s64", "u64")


def _check_call(call: Proto) -> None:
    target = call.text(Instruction.CALL_TARGET)
    if target.startswith("Resize"):
        _check_width(call, target, "f64")
    elif target.startswith("mhlo.uniform_"):
        message = f"The virtual TPU cannot run {target}, which torch_xla emits only for export."
        raise DeviceError(Code.UNIMPLEMENTED, message)


def _check_window(instruction: Proto) -> None:
    """XLA leaves the padding out when it works out the size of the result."""
    shape = instruction.child(Instruction.SHAPE)
    array = (shape.children(Shape.ELEMENTS) or [shape])[0]
    windows = instruction.child(_WINDOW).children(_WINDOW_AXES)
    if any(
        is_dynamic and (window.integer(_PADDING_LOW) or window.integer(_PADDING_HIGH))
        for is_dynamic, window in zip(array.integers(Shape.IS_DYNAMIC), windows)
    ):
        raise DeviceError(
            Code.UNIMPLEMENTED,
            "The virtual TPU cannot run a padded reduce-window, as in cumsum or pooling, along an "
            "axis of dynamic size.",
        )


_CHECKS: dict[str, Callable[[Proto], None]] = {
    "dot": _check_integers,
    "power": _check_integers,
    "custom-call": _check_call,
    "reduce-window": _check_window,
}


def check(module: Proto) -> None:
    for computation in module.children(Module.COMPUTATIONS):
        for instruction in computation.blobs(Computation.INSTRUCTIONS):
            if check_one := _CHECKS.get(hlo.opcode(instruction)):
                check_one(Proto(instruction))
