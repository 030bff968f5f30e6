"""What a device gets from the others, written so that one device can compute it.

Inside shard_map, each device's operand is computed in turn, and a collective reads the stack of
them. In a program that each process launches for itself, the peers are taken to be equal.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import sdy, stablehlo
from numpy.typing import NDArray

from . import flow

EXCHANGE = "mhlo.all_to_all"  # torch_xla's, with an operand and a result for each member
_PERMUTE = "stablehlo.collective_permute"
_REDUCTIONS = ("stablehlo.all_reduce", "stablehlo.reduce_scatter")
_MOST_STACKED_BYTES = 1 << 26
_MOST_MOVED_BYTES = 1 << 31


def _setting(collective: Any, name: str) -> int:
    return int(collective.attributes[name].value)


def _own_piece(array: jax.Array, axis: int, place: jax.Array, count: int) -> jax.Array:
    size = array.shape[axis] // count
    return lax.dynamic_slice_in_dim(array, place * size, size, axis)


def _concatenate(members: jax.Array, axis: int) -> jax.Array:
    sizes = list(members.shape[1:])
    sizes[axis] *= len(members)
    return jnp.moveaxis(members, 0, axis).reshape(sizes)


def _all_to_all(collective: Any, members: jax.Array, place: jax.Array, count: int) -> jax.Array:
    pieces = _own_piece(members, _setting(collective, "split_dimension") + 1, place, count)
    return _concatenate(pieces, _setting(collective, "concat_dimension"))


# Each takes the members' operands, stacked or else reduced, the device's place, and their number.
_RESULTS: dict[str, Callable[[Any, jax.Array, jax.Array, int], jax.Array]] = {
    "stablehlo.all_reduce": lambda _op, total, _place, _count: total,
    "stablehlo.reduce_scatter": lambda op, total, place, count: _own_piece(
        total, _setting(op, "scatter_dimension"), place, count
    ),
    "stablehlo.all_gather": lambda op, members, _place, _count: _concatenate(
        members, _setting(op, "all_gather_dim")
    ),
    "stablehlo.all_to_all": _all_to_all,
    "stablehlo.collective_broadcast": lambda _op, members, _place, _count: members[0],
}
COLLECTIVES = {*_RESULTS, _PERMUTE}

_REDUCERS: dict[str, Callable[..., jax.Array]] = {
    "stablehlo.add": jnp.sum,
    "stablehlo.multiply": jnp.prod,
    "stablehlo.maximum": jnp.max,
    "stablehlo.minimum": jnp.min,
    "stablehlo.and": jnp.bitwise_and.reduce,
    "stablehlo.or": jnp.bitwise_or.reduce,
}


def _reducer(collective: Any) -> Callable[..., jax.Array] | None:
    names = (inner.operation.name for inner in flow.inside(collective))
    *steps, _end = (name for name in names if not name.startswith("sdy."))
    return _REDUCERS.get(steps[0]) if len(steps) == 1 else None


def _groups_along_axes(table: Any, mesh: dict[str, int]) -> NDArray[Any]:
    """Newer releases of JAX name the axes of a mesh, and do not list the devices."""
    axes = stablehlo.ReplicaGroupMeshAxesAttr(table).axes
    names = [stablehlo.AxisRefAttr(axis).name for axis in axes]
    devices = np.arange(math.prod(mesh.values())).reshape(*mesh.values())
    last = np.moveaxis(devices, [list(mesh).index(name) for name in names], range(-len(names), 0))
    return last.reshape(-1, math.prod(mesh[name] for name in names))


def _rows(collective: Any) -> NDArray[Any]:
    """Its groups, or a permute's pairs."""
    name = "source_target_pairs" if collective.name == _PERMUTE else "replica_groups"
    table = collective.attributes[name]
    if not isinstance(table, ir.DenseIntElementsAttr):
        return _groups_along_axes(table, _mesh(collective.parent))
    return np.array(table) if len(table) else np.zeros((0, 2), int)


def _shardings(manual: Any, name: str) -> list[Any]:
    listed = sdy.TensorShardingPerValueAttr(manual.attributes[name]).shardings
    return [sdy.TensorShardingAttr(each) for each in listed]


def _mesh(manual: Any) -> dict[str, int]:
    mesh = (_shardings(manual, "in_shardings") + _shardings(manual, "out_shardings"))[0].mesh_or_ref
    if isinstance(mesh, ir.FlatSymbolRefAttr):
        mesh = ir.SymbolTable(flow.enclosing(manual)[-1])[mesh.value].attributes["mesh"]
    return {axis.name: axis.size for axis in map(sdy.MeshAxisAttr, sdy.MeshAttr(mesh).axes)}


def device_count(manual: Any) -> int:
    return math.prod(_mesh(manual).values())


def can_spread(manual: Any, size: float) -> bool:
    is_nested = any(outer.name == flow.MANUAL for outer in flow.enclosing(manual))
    is_partial_sum = any(
        "unreduced" in str(manual.attributes[name]) for name in ("in_shardings", "out_shardings")
    )
    return (
        not is_nested and not is_partial_sum and size * device_count(manual) <= _MOST_STACKED_BYTES
    )


def can_meet(collective: Any, size: float) -> bool:
    if collective.name in _REDUCTIONS and not _reducer(collective):
        return False
    outer = flow.enclosing(collective)
    if all(each.name != flow.MANUAL for each in outer):
        return True
    # The devices take turns, and so cannot meet in the middle of a loop or a branch.
    if outer[0].name != flow.MANUAL or not can_spread(outer[0], size):
        return False
    return bool(size * device_count(outer[0]) * _rows(collective).shape[1] <= _MOST_MOVED_BYTES)


def _group_of(collective: Any, count: int, device: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Its members, and the device's place among them."""
    rows = _rows(collective)
    groups = jnp.asarray(rows if rows.size else np.arange(count)[None])
    group, place = jnp.divmod(jnp.argmax(groups.ravel() == device), groups.shape[1])
    return groups[group], place


def _receive(collective: Any, count: int, fetch: Any, device: jax.Array) -> jax.Array:
    """`fetch` gives the operands of an array of devices."""
    if collective.name == _PERMUTE:
        rows = _rows(collective)
        sources = np.full(max(count, rows.max(initial=0) + 1), -1)
        sources[rows[:, 1]] = rows[:, 0]
        source = jnp.asarray(sources)[device]
        return jnp.where(source < 0, jnp.zeros_like(fetch(source)), fetch(source))
    group, place = _group_of(collective, count, device)
    members = fetch(group)
    if collective.name in _REDUCTIONS and (reducer := _reducer(collective)):
        members = reducer(members, axis=0).astype(members.dtype)
    return _RESULTS[collective.name](collective, members, place, len(group))


def _gathered_axis(collective: Any, index: int, members: int) -> int | None:
    """torch_xla gathers by a sum, for which each rank pads its part to a place of its own."""
    padded = collective.operands[index]
    pad, _, _ = flow.origin(padded)
    if (collective.name, pad.name) != ("stablehlo.all_reduce", "stablehlo.pad"):
        return None
    sizes = zip(pad.operands[0].type.shape, padded.type.shape)
    grown = {
        axis: whole / max(part, 1) for axis, (part, whole) in enumerate(sizes) if part != whole
    }
    return next(iter(grown)) if list(grown.values()) == [members] else None


def from_equals(
    collective: Any, index: int, count: int, own: jax.Array, device: jax.Array
) -> jax.Array:
    group, place = _group_of(collective, count, device)
    if (axis := _gathered_axis(collective, index, len(group))) is not None:
        part = _own_piece(own, axis, place, len(group))
        return _concatenate(jnp.broadcast_to(part, (len(group), *part.shape)), axis)
    return _receive(
        collective, count, lambda who: jnp.broadcast_to(own, (*who.shape, *own.shape)), device
    )


def piece_from_equals(
    exchange: Any, count: int, device: jax.Array, *pieces: jax.Array
) -> jax.Array:
    return jnp.stack(pieces)[_group_of(exchange, count, device)[1]]


def from_stack(collective: Any, stack: jax.Array, device: jax.Array) -> jax.Array:
    return _receive(collective, len(stack), lambda who: stack[who], device)


def _manual_axes(manual: Any, name: str, index: int) -> list[list[str]]:
    """For each axis of an array, the axes of the mesh that cut it, major first."""
    listed = sdy.ManualAxesAttr(manual.attributes["manual_axes"])
    names = {listed[number] for number in range(len(listed))}
    dimensions = map(sdy.DimensionShardingAttr, _shardings(manual, name)[index].dimension_shardings)
    cuts = ([sdy.AxisRefAttr(axis).name for axis in dimension.axes] for dimension in dimensions)
    return [[axis for axis in axes if axis in names] for axes in cuts]


def argument(manual: Any, index: int, whole: jax.Array, device: jax.Array) -> jax.Array:
    """A device's part of an operand of shard_map."""
    mesh = _mesh(manual)
    places = dict(zip(mesh, jnp.unravel_index(device, tuple(mesh.values()))))
    for axis, cuts in enumerate(_manual_axes(manual, "in_shardings", index)):
        for cut in cuts:
            whole = _own_piece(whole, axis, places[cut], mesh[cut])
    return whole


def result(manual: Any, index: int, stack: jax.Array) -> jax.Array:
    """The whole of a result of shard_map."""
    mesh, cuts = _mesh(manual), _manual_axes(manual, "out_shardings", index)
    used = [cut for axes in cuts for cut in axes]
    spread = stack.reshape(*mesh.values(), *stack.shape[1:])
    spread = spread[tuple(slice(None) if name in used else 0 for name in mesh)]
    kept = [name for name in mesh if name in used]
    order = [
        at for axis, axes in enumerate(cuts) for at in (*map(kept.index, axes), len(kept) + axis)
    ]
    return spread.transpose(order).reshape(manual.results[index].type.shape)
