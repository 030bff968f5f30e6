"""Runs a kernel's body at each point of its grid, and moves blocks as the TPU's pipeline does."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
from jax import lax
from jax._src.pallas import core as pallas
from jax._src.state.indexing import Slice

from . import body, memory, older
from .arithmetic import Generator
from .body import Step, Values
from .memory import Unsupported
from .peers import Peers


def _overhang(length: int, side: Any) -> tuple[int, int]:
    """How far blocks may reach before and after an axis of their array."""
    if isinstance(side, pallas.Element):
        return side.padding[0], side.padding[1] + side.block_size
    if not isinstance(side, (pallas.Blocked, pallas.Squeezed)):
        raise Unsupported(f"it has a block of {side}")
    return 0, -length % getattr(side, "block_size", 1)


class _Array:
    """An array in HBM, with room for the blocks of all the operands that alias it."""

    def __init__(self, value: Any, mappings: Values) -> None:
        padding = []
        for axis, length in enumerate(value.shape):
            before, after = zip(*(_overhang(length, m.block_shape[axis]) for m in mappings))
            padding.append((max(before), max(after), 0))
        self.origin = [before for before, _, _ in padding]
        if not any(map(any, padding)):
            self.whole = self.padded = older.new_ref(value)
        else:
            self.padded = older.new_ref(lax.pad(value, memory.garbage((), value.dtype), padding))
            self.whole = self.padded.at[tuple(map(Slice, self.origin, value.shape))]


def _may_be_revisited(mapping: Any) -> bool:
    return str(getattr(mapping.pipeline_mode, "revisit", None)) == "RevisitMode.ANY"


class _Window:
    """The block of an array that the kernel sees. It stays in place while its index does."""

    def __init__(self, mapping: Any, array: _Array, is_loaded: bool) -> None:
        sides = mapping.block_shape
        self._mapping = mapping
        self._is_loaded = is_loaded or _may_be_revisited(mapping)
        self._array = array.padded
        self._sizes = [getattr(side, "block_size", 1) for side in sides]
        self._strides = [
            1 if isinstance(side, pallas.Element) else size
            for side, size in zip(sides, self._sizes)
        ]
        self._origin = [at - _overhang(0, side)[0] for at, side in zip(array.origin, sides)]
        self._start = older.new_ref(jnp.full(len(sides) + 1, -1, jnp.int32))
        self.block = memory.allocate(mapping.block_aval)

    def _place(self) -> tuple[Any, ...]:
        start = self._start[...]
        return tuple(
            Slice(self._origin[axis] + start[axis], size) for axis, size in enumerate(self._sizes)
        )

    def move(self, step: Step, arguments: Values) -> None:
        indices = step.run(self._mapping.index_map_jaxpr, arguments)
        # The last number tells the first step from the others, also for a scalar.
        start = jnp.array([*(i * n for i, n in zip(indices, self._strides)), 0], jnp.int32)
        has_moved = jnp.any(start != self._start[...])
        self._start[...] = start
        if self._is_loaded:
            fresh = self._array[self._place()].reshape(self.block.shape)
        else:
            fresh = memory.garbage(self.block.shape, self.block.dtype)
        self.block[...] = jnp.where(has_moved, fresh, self.block[...])

    def store(self) -> None:
        self._array[self._place()] = self.block[...].reshape(self._sizes)


def _first_step(name: str, mesh: dict[Any, int], jaxpr: Any, cores: int) -> Step:
    sends = body.sends(jaxpr)
    if sends and (cores > 1 or not mesh):
        raise Unsupported("it sends between the cores of a chip, or from several of them")
    return Step(older.new_ref(jnp.int32(0)), Generator(), Peers(name, mesh) if sends else None)


def _check_core(chip: Any) -> int:
    """Returns how many cores of the chip run the kernel."""
    if chip is None:
        return 1
    if type(chip).__name__ != "TensorCoreMesh":
        raise Unsupported("it is for the SparseCore")
    return int(math.prod(chip.shape.values()))


def stays_in_place(mapping: Any) -> bool:
    return str(mapping.block_aval.memory_space).lower() in ("any", "hbm", "host", "semaphore_mem")


def _arrays(inputs: Values, mappings: dict[int, Any], aliases: dict[int, int]) -> dict[int, _Array]:
    """Outputs are numbered after the inputs, and `aliases` gives the input that one shares."""
    arrays: dict[int, _Array] = {}
    for number, mapping in mappings.items():
        source, kind = aliases.get(number, number), older.whole_array(mapping)
        if source in arrays:
            arrays[number] = arrays[source]
            continue
        value = inputs[source] if source < len(inputs) else memory.garbage(kind.shape, kind.dtype)
        users = [other for n, other in mappings.items() if aliases.get(n, n) == source]
        arrays[number] = _Array(value, users)
    return arrays


def _unravel(number: Any, sizes: Values) -> list[Any]:
    indices: list[Any] = []
    for size in reversed(sizes):
        indices.insert(0, lax.rem(number, size))
        number = lax.div(number, size)
    return indices


def run_grid(name: str, mesh: dict[Any, int], call: dict[str, Any], *operands: Any) -> Values:
    """`call` has the parameters of a pallas_call."""
    jaxpr, grid = call["jaxpr"], call["grid_mapping"]
    bounds = iter(operands[: grid.num_dynamic_grid_bounds])
    sizes = [
        jnp.int32(size if isinstance(size, int) else next(bounds).reshape(())) for size in grid.grid
    ]
    inputs = operands[grid.num_dynamic_grid_bounds :]
    first = _first_step(name, mesh, jaxpr, _check_core(call["mesh"]))

    refs = [older.new_ref(array) for array in inputs[: grid.num_index_operands]]
    mappings = dict(enumerate(grid.block_mappings, len(refs)))
    aliases = {len(inputs) + output: source for source, output in call["input_output_aliases"]}
    arrays = _arrays(inputs, mappings, aliases)
    windows = {
        number: _Window(mapping, arrays[number], number < len(inputs) or number in aliases)
        for number, mapping in mappings.items()
        if not stays_in_place(mapping)
    }
    refs += [windows[n].block if n in windows else arrays[n].whole for n in mappings]
    if any(refs[n].shape != mapping.block_aval.shape for n, mapping in mappings.items()):
        raise Unsupported("it takes blocks of an array that stays in HBM")
    outputs = range(len(inputs), len(refs))
    refs += [memory.allocate(variable.aval) for variable in jaxpr.invars[len(refs) :]]
    visible = [axis for axis in range(len(sizes)) if axis not in grid.vmapped_dims]

    def run_step(number: Any, _: None) -> None:
        indices = _unravel(number, sizes)
        own = [indices[axis] for axis in visible]
        step = dataclasses.replace(
            first,
            indices=own,
            sizes=[sizes[axis] for axis in visible],
            named=dict(zip(reversed(grid.grid_names or ()), reversed(own))),
        )
        for window in windows.values():
            window.move(step, [*indices, *refs[: grid.num_index_operands]])
        step.run(jaxpr, refs)
        for output in outputs:
            if output in windows:
                windows[output].store()

    lax.fori_loop(jnp.int32(0), jnp.int32(math.prod(sizes)), run_step, None)
    if first.peers:
        first.peers.finish()
    return [arrays[output].whole[...] for output in outputs]


def run_cores(name: str, mesh: dict[Any, int], call: dict[str, Any], *inputs: Any) -> Values:
    """`call` has the parameters of an mpmd_map, as pl.kernel makes. The cores take turns."""
    cores = max(map(_check_core, [*call["meshes"], *call["external_meshes"]]))
    (jaxpr,), (chip,) = call["jaxprs"], call["meshes"]
    first = _first_step(name, mesh, jaxpr, cores)
    refs = [
        older.new_ref(array) if hasattr(variable.aval, "inner_aval") else array
        for array, variable in zip(inputs, jaxpr.invars)
    ]
    aliases = {output: source for source, output in call["input_output_aliases"].items()}
    outputs = [
        refs[aliases[number]] if number in aliases else memory.allocate(kind)
        for number, kind in enumerate(call["out_avals"])
    ]
    for number in map(jnp.int32, range(cores)):
        scratch = [memory.allocate(v.aval) for v in jaxpr.invars[len(refs) + len(outputs) :]]
        named = dict.fromkeys(chip.shape, number)
        step = dataclasses.replace(first, indices=[number], sizes=[cores], named=named)
        step.run(jaxpr, [*refs, *outputs, *scratch])
    if first.peers:
        first.peers.finish()
    return [output[...] for output in outputs]
