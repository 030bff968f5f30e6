"""Makes torch_xla's matrix products of narrow types come out as on a TPU."""

from __future__ import annotations

from typing import Any

from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from . import editing

_REARRANGEMENTS = ("stablehlo.reshape", "stablehlo.transpose")


def _of_type(value: Any, element: Any) -> Any:
    return ir.RankedTensorType.get(value.type.shape, element, value.type.encoding)


def _widen_operands(product: Any) -> None:
    """The CPU's compiler fails if it has to convert a constant of less than a byte by itself."""
    element = product.results[0].type.element_type
    with ir.InsertionPoint(product):
        for position, operand in enumerate(product.operands):
            if getattr(operand.type.element_type, "width", 8) < 8:
                product.operands[position] = stablehlo.convert(_of_type(operand, element), operand)


def _only_user(value: Any) -> Any:
    users = [use.owner.operation for use in value.uses]
    return users[0] if len(users) == 1 else None


def _is_bias(value: Any) -> bool:
    owner = value.owner
    return not isinstance(owner, ir.Block) and owner.operation.name == "stablehlo.broadcast_in_dim"


def _round_after_bias(product: Any) -> None:
    """A TPU adds a bias to the float32 sums, as PyTorch on the CPU does."""
    path = [product.results[0]]
    while (user := _only_user(path[-1])) and user.name in _REARRANGEMENTS:
        path.append(user.results[0])
    if not user or user.name != "stablehlo.add" or not any(map(_is_bias, user.operands)):
        return
    wide = ir.F32Type.get()
    for value in path:
        value.set_type(_of_type(value, wide))
    with ir.InsertionPoint(user):
        terms = [stablehlo.convert(_of_type(term, wide), term) for term in user.operands]
        editing.replace(user, [stablehlo.convert(user.results[0].type, stablehlo.add(*terms))])


def adapt(module: ir.Module) -> None:
    with module.context, ir.Location.unknown():
        arguments = ir.SymbolTable(module.operation)["main"].attributes["arg_attrs"]
        is_split = "devices=" in str(arguments)  # partial sums would then travel as float32
        for product in editing.find(module, "stablehlo.dot", "stablehlo.dot_general"):
            _widen_operands(product)
            if not is_split and isinstance(product.results[0].type.element_type, ir.BF16Type):
                _round_after_bias(product)
