"""Arrays whose sizes are known only up to a bound, as torch_xla's nonzero makes them.

XLA pads them inside a program, but jaxlib drops their sizes at its edges. So they go in and out as
bytes: the padded array, and then an int32 for each axis. src/virtual/plugin/bounded.c reads that.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from numpy.typing import NDArray

from . import editing
from .hlo import BY_PJRT_TYPE, ArrayShape
from .wire import Code, DeviceError

Shapes = Mapping[int, ArrayShape]  # by position

_SIZE_BYTES = 4


def _is_bounded(value: Any) -> bool:
    return isinstance(value.type, ir.RankedTensorType) and not value.type.has_static_shape


def _axes(shape: ArrayShape) -> list[int]:
    return [axis for axis in range(len(shape.sizes)) if shape.dynamic_axes >> axis & 1]


def _shape_of(value: Any) -> ArrayShape:
    tensor = value.type
    if tensor.encoding is None:
        message = f"The virtual TPU cannot run dynamic shapes without a bound, such as {tensor}."
        raise DeviceError(Code.UNIMPLEMENTED, message)
    bounds = stablehlo.TypeExtensions(tensor.encoding).bounds
    dtype = editing.array_type(value).dtype
    element = [element for element in BY_PJRT_TYPE.values() if element.dtype == dtype][-1]
    axes = sum(1 << axis for axis in range(tensor.rank) if tensor.is_dynamic_dim(axis))
    return ArrayShape(element, tuple(map(max, tensor.shape, bounds)), (), axes)


def _to_bytes(padded: jax.Array, *sizes: jax.Array) -> jax.Array:
    return jnp.concatenate([part.ravel().view(np.uint8) for part in (padded, jnp.stack(sizes))])


def packed(array: NDArray[Any]) -> NDArray[np.uint8]:
    """An array that fills its bounds."""
    return np.concatenate(
        [x.ravel().view(np.uint8) for x in (array, np.array(array.shape, np.int32))]
    )


def _from_bytes(shape: ArrayShape, packed: jax.Array) -> list[jax.Array]:
    padded = packed[: shape.bytes].view(shape.element.dtype).reshape(shape.sizes)
    return [padded, *packed[shape.bytes :].view(np.int32)]


def _unpack(module: ir.Module, argument: Any) -> None:
    shape = _shape_of(argument)
    uses = [(use.owner, use.operand_number) for use in argument.uses]
    argument.set_type(editing.tensor_type([shape.bytes + _SIZE_BYTES * len(shape.sizes)], np.uint8))
    array, *sizes = editing.call_traced(module, functools.partial(_from_bytes, shape), argument)
    for axis in _axes(shape):
        array = stablehlo.set_dimension_size(array, sizes[axis], axis)
    for user, position in uses:
        user.operands[position] = array


def _pack(module: ir.Module, array: Any) -> Any:
    shape = _shape_of(array)
    sizes = [stablehlo.get_dimension_size(array, axis) for axis in range(len(shape.sizes))]
    for axis in _axes(shape):
        bound = stablehlo.constant(ir.DenseElementsAttr.get(np.array(shape.sizes[axis], np.int32)))
        array = stablehlo.set_dimension_size(array, bound, axis)
    return editing.call_traced(module, _to_bytes, array, *sizes)[0]


def refuse_edges(main: Any) -> None:
    """A framework that sends MLIR is told of the compiled program's shapes, which are packed."""
    block = main.regions[0].blocks[0]
    results = block.operations[len(block.operations) - 1].operands
    if any(map(_is_bounded, [*block.arguments, *results])):
        message = (
            "The virtual TPU takes arguments and results of dynamic shape only from torch_xla."
        )
        raise DeviceError(Code.UNIMPLEMENTED, message)


def pack_edges(module: ir.Module, main: Any) -> Shapes:
    """Returns the results that it has packed, as the framework knows them."""
    block = main.regions[0].blocks[0]
    end = block.operations[len(block.operations) - 1]
    arguments = list(filter(_is_bounded, block.arguments))
    results = {i: _shape_of(value) for i, value in enumerate(end.operands) if _is_bounded(value)}
    if not arguments and not results:
        return {}
    with ir.InsertionPoint.at_block_begin(block):
        for argument in arguments:
            _unpack(module, argument)
    with ir.InsertionPoint(end):
        for index in results:
            end.operands[index] = _pack(module, end.operands[index])
    types = ([value.type for value in values] for values in (block.arguments, end.operands))
    main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*types))
    return results
