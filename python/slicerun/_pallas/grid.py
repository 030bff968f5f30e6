"""Runs a kernel's body at each point of its grid, and moves blocks as the TPU's pipeline does."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax._src.pallas import core as pallas

from . import body, memory
from .body import Step, Values
from .memory import Unsupported
from .peers import Peers


class _Window:
    """The block of an array that the kernel sees. It stays in place while its index does."""

    def __init__(self, mapping: Any, array: Any, is_loaded: bool) -> None:
        self._mapping = mapping
        self._is_loaded = is_loaded
        self._shape = array.shape
        self._strides, self._sizes, self._padding = [], [], []
        for length, side in zip(array.shape, mapping.block_shape):
            if not isinstance(side, (pallas.Blocked, pallas.Element, pallas.Squeezed)):
                raise Unsupported(f"it has a block of {side}")
            size = getattr(side, "block_size", 1)
            is_element = isinstance(side, pallas.Element)
            self._sizes.append(size)
            self._strides.append(1 if is_element else size)
            before, after = side.padding if is_element else (0, 0)
            self._padding.append((before, after + size if is_element else -length % size, 0))
        self._array = jax.new_ref(lax.pad(array, memory.garbage((), array.dtype), self._padding))
        self._start = jax.new_ref(jnp.full(len(self._sizes) + 1, -1, jnp.int32))
        self.block = memory.allocate(mapping.block_aval)

    def _place(self) -> tuple[Any, ...]:
        start = self._start[...]
        return tuple(jax.ds(start[axis], size) for axis, size in enumerate(self._sizes))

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

    def result(self) -> Any:
        first = [before for before, _, _ in self._padding]
        return lax.slice(self._array[...], first, [a + n for a, n in zip(first, self._shape)])


def _first_step(name: str, mesh: dict[Any, int], jaxpr: Any, cores: int) -> Step:
    sends = body.sends(jaxpr)
    if sends and (cores > 1 or not mesh):
        raise Unsupported("it sends between the cores of a chip, or from several of them")
    return Step(jax.new_ref(jnp.int32(0)), Peers(name, mesh) if sends else None)


def _check_core(chip: Any) -> int:
    """Returns how many cores of the chip run the kernel."""
    if chip is None:
        return 1
    if type(chip).__name__ != "TensorCoreMesh":
        raise Unsupported("it is for the SparseCore")
    return int(math.prod(chip.shape.values()))


def _stays_in_hbm(mapping: Any) -> bool:
    return str(mapping.block_aval.memory_space).lower() in ("any", "hbm", "host")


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
    sizes = [jnp.int32(size if isinstance(size, int) else next(bounds)) for size in grid.grid]
    inputs = operands[grid.num_dynamic_grid_bounds :]
    first = _first_step(name, mesh, jaxpr, _check_core(call["mesh"]))

    refs = [jax.new_ref(array) for array in inputs[: grid.num_index_operands]]
    aliases = {len(inputs) + output: source for source, output in call["input_output_aliases"]}
    windows: dict[int, _Window] = {}
    for number, mapping in enumerate(grid.block_mappings, len(refs)):
        source = number if number < len(inputs) else aliases.get(number)
        whole = mapping.array_aval
        array = memory.garbage(whole.shape, whole.dtype) if source is None else inputs[source]
        if not _stays_in_hbm(mapping):
            windows[number] = _Window(mapping, array, is_loaded=source is not None)
            refs.append(windows[number].block)
        elif number in aliases and source not in windows:
            refs.append(refs[aliases[number]])
        else:
            refs.append(jax.new_ref(array.reshape(mapping.block_aval.shape)))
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
    return [windows[n].result() if n in windows else refs[n][...] for n in outputs]


def run_cores(name: str, mesh: dict[Any, int], call: dict[str, Any], *inputs: Any) -> Values:
    """`call` has the parameters of an mpmd_map, as pl.kernel makes. The cores take turns."""
    cores = max(map(_check_core, [*call["meshes"], *call["external_meshes"]]))
    (jaxpr,), (chip,) = call["jaxprs"], call["meshes"]
    first = _first_step(name, mesh, jaxpr, cores)
    refs = [
        jax.new_ref(array) if hasattr(variable.aval, "inner_aval") else array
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
