"""Counts a kernel's matrix arithmetic and its traffic with HBM, for a rehearsal.

The scalars that steer a kernel are worked out for its whole grid at once, as NumPy arrays. None
stands for any other value.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax._src import core

from . import body, grid, older
from .body import Values

_SCALAR_RULES: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.floor_divide,
    "rem": np.fmod,
    "min": np.minimum,
    "max": np.maximum,
    "sign": np.sign,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "not": np.invert,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "select_n": lambda which, *options: np.choose(np.asarray(which, int), options),
}


class Cost(NamedTuple):
    flops: int
    bytes: int


def _bytes(array: Any) -> int:
    return int(math.prod(array.shape) * array.dtype.itemsize)


@dataclasses.dataclass
class _Tally:
    indices: Values  # of the axes that the kernel sees
    sizes: Sequence[int]
    live_share: float = 1  # how often it takes a branch that its data decides
    flops: float = 0
    is_complete: bool = True  # no loop's trips are unknown

    def run(self, jaxpr: Any, arguments: Values, times: Any) -> list[Any]:
        """`times` is how often each step of the grid comes here."""
        jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
        known = dict(zip(jaxpr.invars, arguments))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else known.get(atom)

        for equation in jaxpr.eqns:
            results = self._apply(equation, [read(atom) for atom in equation.invars], times)
            known.update(zip(equation.outvars, results))
        return [read(atom) for atom in jaxpr.outvars]

    def _apply(self, equation: Any, operands: Values, times: Any) -> Values:
        name, parameters = equation.primitive.name, equation.params
        if name == "dot_general":
            (summed, _), _ = parameters["dimension_numbers"]
            depth = math.prod(equation.invars[0].aval.shape[axis] for axis in summed)
            self.flops += 2 * depth * equation.outvars[0].aval.size * float(np.sum(times))
        elif name == "cond":
            self._branch(parameters["branches"], operands, times)
        elif name == "scan":
            constants = operands[: parameters.get("num_consts", 0)]
            self.run(parameters["jaxpr"], constants, times * parameters["length"])
        elif name in body.CALLS:
            return self.run(parameters.get("jaxpr") or parameters["call_jaxpr"], operands, times)
        elif inner := list(core.jaxprs_in_params(parameters)):
            self.is_complete &= name == "run_scoped"
            for jaxpr in inner:
                self.run(jaxpr, (), times)
        elif name in ("program_id", "num_programs") and parameters["axis"] < len(self.sizes):
            return [(self.indices if name == "program_id" else self.sizes)[parameters["axis"]]]
        elif all(operand is not None for operand in operands):
            return self._compute(equation, operands)
        return ()

    def _compute(self, equation: Any, operands: Values) -> Values:
        name = equation.primitive.name
        if name == "convert_element_type":
            return [np.asarray(operands[0]).astype(equation.params["new_dtype"])]
        if name in _SCALAR_RULES and not equation.outvars[0].aval.shape:
            with np.errstate(all="ignore"):
                return [_SCALAR_RULES[name](*map(np.asarray, operands))]
        return ()

    def _branch(self, branches: Values, operands: Values, times: Any) -> None:
        index, *arguments = operands
        before, costs = self.flops, []
        for number, branch in enumerate(branches):
            self.flops = 0
            self.run(branch, arguments, times if index is None else times * (index == number))
            costs.append(self.flops)
        self.flops = before + (max(costs) * self.live_share if index is None else sum(costs))


def _live_share(name: str, jaxpr: Any, prefetched: Values) -> float:
    """Splash attention skips blocks by a table, which is data. A causal mask shows in its body, as
    the one ordering of two arrays of positions. A narrower mask has a narrower grid."""
    orderings = {
        equation.primitive.name
        for equation in body.equations(jaxpr)
        if equation.primitive.name in ("ge", "le", "gt", "lt")
        and all(atom.aval.shape and atom.aval.dtype.kind == "i" for atom in equation.invars)
    }
    tables = [array.shape[-2:] for array in prefetched if len(array.shape) == 3]
    if "splash" not in name or orderings != {"ge"} or not tables:
        return 1
    rows, columns = tables[0]
    on_the_diagonal = rows + columns - math.gcd(rows, columns)
    return float((1 + on_the_diagonal / (rows * columns)) / 2)


def _moved_bytes(mapping: Any, tally: _Tally, indices: Values, steps: Any) -> float:
    """A block moves only when its index changes."""
    whole = _bytes(older.whole_array(mapping))
    if grid.stays_in_place(mapping):
        return whole
    place = tally.run(mapping.index_map_jaxpr, indices, 0)
    if any(index is None for index in place):
        return float(_bytes(mapping.block_aval) * steps.size * tally.live_share)
    moves = np.zeros(max(steps.size - 1, 0), bool)
    for index in place:
        moves |= np.diff(np.broadcast_to(index, steps.shape).ravel()) != 0
    return _bytes(mapping.block_aval) * (1 + int(moves.sum()))


def _best(counted: Cost, is_complete: bool, call: dict[str, Any]) -> Cost:
    """An author's estimate often leaves masks and re-reading out, so it comes second."""
    estimate = call.get("cost_estimate")
    if is_complete or estimate is None:
        return counted
    return Cost(int(estimate.flops), int(estimate.bytes_accessed))


def of_grid(name: str, call: dict[str, Any], arrays: Values) -> Cost:
    """`call` has the parameters of a pallas_call, and `arrays` its operands and results."""
    layout = call["grid_mapping"]
    prefetched = arrays[layout.num_dynamic_grid_bounds :][: layout.num_index_operands]
    # A bound that is data goes with a table that has a row for each step that it could allow.
    longest = max((max(array.shape, default=1) for array in prefetched), default=1)
    sizes = [size if isinstance(size, int) else longest for size in layout.grid]
    indices = np.indices(sizes, sparse=True)
    visible = [axis for axis in range(len(sizes)) if axis not in layout.vmapped_dims]
    tally = _Tally(
        [indices[axis] for axis in visible],
        [sizes[axis] for axis in visible],
        _live_share(name, call["jaxpr"], prefetched),
        is_complete=not layout.num_dynamic_grid_bounds,
    )
    steps = np.broadcast_to(1.0, sizes)
    tally.run(call["jaxpr"], (), steps)
    moved = sum(_moved_bytes(mapping, tally, indices, steps) for mapping in layout.block_mappings)
    return _best(Cost(round(tally.flops), round(moved)), tally.is_complete, call)


def of_cores(_name: str, call: dict[str, Any], arrays: Values) -> Cost:
    """`call` has the parameters of an mpmd_map, whose copies are the kernel's own affair."""
    tally = _Tally((), ())
    for jaxpr, chip in zip(call["jaxprs"], call["meshes"]):
        tally.run(jaxpr, (), math.prod(chip.shape.values()))
    return _best(Cost(round(tally.flops), sum(map(_bytes, arrays))), False, call)
