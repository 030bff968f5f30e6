"""Traces a kernel's body again, with ordinary operations in the place of the TPU's own.

Loops and branches close over their buffers, so two names for one buffer stay one buffer.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax._src import core
from jax._src.pallas.mosaic import pipeline

from . import memory, older
from .memory import Unsupported
from .peers import Peers

Values = Sequence[Any]

_CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_HINTS = ("delay", "add_dependency", "trace_value", "free_ref")


@dataclasses.dataclass
class Step:
    """One run of the body, and where in the grid it is."""

    barrier: Any
    peers: Peers | None  # None if the kernel sends nothing
    indices: Values = ()
    sizes: Values = ()
    named: dict[Any, Any] = dataclasses.field(default_factory=dict)

    def run(self, jaxpr: Any, arguments: Values) -> list[Any]:
        """`arguments` may begin with values for the jaxpr's constants."""
        constants = getattr(jaxpr, "consts", ())
        jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
        variables = [*jaxpr.constvars, *jaxpr.invars]
        if len(arguments) < len(variables):
            arguments = [*constants, *arguments]
        assert len(variables) == len(arguments)
        values = dict(zip(variables, arguments))

        def read(atom: Any) -> Any:
            return atom.val if isinstance(atom, core.Literal) else values[atom]

        for equation in jaxpr.eqns:
            with equation.ctx.manager:
                results = self._apply(equation, [read(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results or ()))
        return [read(atom) for atom in jaxpr.outvars]

    def _apply(self, equation: Any, operands: Values) -> Values | None:
        primitive, parameters = equation.primitive, equation.params
        if primitive.name in _RULES:
            return _RULES[primitive.name](self, operands, **parameters)
        if primitive.name in _CALLS:
            return self.run(parameters.get("jaxpr") or parameters["call_jaxpr"], operands)
        if primitive.name in _HINTS:
            return None
        if primitive.name == "emit_pipeline":
            return self.run(_expand_pipeline(equation), operands)
        if primitive.name in ("get", "swap", "addupdate"):
            operands, parameters = _through_view(primitive.name, operands, parameters)
        if primitive.name == "empty_ref":
            return [memory.allocate(equation.outvars[0].aval)]
        if primitive.name in ("prng_seed", "prng_random_bits"):
            raise Unsupported("it uses the TPU's own random number generator")
        results = older.bind(primitive, operands, parameters)
        return list(results) if primitive.multiple_results else [results]


def _expand_pipeline(equation: Any) -> Any:
    """Into loops, copies and `pipeline_body`. In JAX 0.10, emit_pipeline does so by itself."""
    kinds = [atom.aval for atom in equation.invars]
    return pipeline.emit_pipeline_to_jaxpr(kinds, grid_names=(), grid_sizes=(), **equation.params)


def _through_view(name: str, operands: Values, parameters: Any) -> tuple[Values, Any]:
    """A pipeline's body gets views where it was traced with whole buffers."""
    buffer, earlier = memory.parts(operands[0])
    if not earlier:
        return operands, parameters
    first = 1 if name == "get" else 2
    indices, tree = jax.tree.flatten((*earlier, *parameters["tree"].unflatten(operands[first:])))
    return [buffer, *operands[1:first], *indices], {**parameters, "tree": tree}


def _equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from _equations(inner)


def _is_remote(equation: Any) -> bool:
    if equation.primitive.name == "dma_start":
        kinds = [atom.aval for atom in equation.invars]
        return older.parts_of_copy(equation.params["tree"], kinds)[4] is not None
    if equation.primitive.name == "semaphore_signal":
        return equation.params["args_tree"].unflatten(equation.invars)[3] is not None
    return False


def sends(jaxpr: Any) -> bool:
    return any(map(_is_remote, _equations(jaxpr)))


def _cond(step: Step, operands: Values, branches: Any, **_: Any) -> Values:
    runs = [functools.partial(step.run, branch, operands[1:]) for branch in branches]
    return list(lax.switch(operands[0], runs))


def _while(step: Step, operands: Values, cond_nconsts: int, body_nconsts: int, **p: Any) -> Values:
    first = cond_nconsts + body_nconsts
    return list(
        older.while_loop(
            lambda carry: step.run(p["cond_jaxpr"], [*operands[:cond_nconsts], *carry])[0],
            lambda carry: step.run(p["body_jaxpr"], [*operands[cond_nconsts:first], *carry]),
            list(operands[first:]),
        )
    )


def _scan(step: Step, operands: Values, jaxpr: Any, length: int, reverse: bool, **p: Any) -> Values:
    if "ft_in" in p:
        fixed, carried, _ = (len(list(part)) for part in p["ft_in"].update(operands).unpack())
    else:
        fixed, carried = p["num_consts"], p["num_carry"]

    def once(carry: Values, rows: Values) -> tuple[Values, Values]:
        results = step.run(jaxpr, [*operands[:fixed], *carry, *rows])
        return results[:carried], results[carried:]

    first, rows = list(operands[fixed : fixed + carried]), operands[fixed + carried :]
    last, stacked = lax.scan(once, first, rows, length=length, reverse=reverse)
    return [*last, *stacked]


def _run_scoped(step: Step, operands: Values, jaxpr: Any, **parameters: Any) -> Values:
    if parameters.get("collective_axes"):
        raise Unsupported("it shares memory between the cores of a chip")
    fresh = [*jaxpr.constvars, *jaxpr.invars][len(operands) :]
    return step.run(jaxpr, [*operands, *(memory.allocate(variable.aval) for variable in fresh)])


def _pipeline_body(step: Step, operands: Values, jaxpr: Any, in_tree: Any, **_: Any) -> Values:
    position, constants, refs = in_tree.unflatten(operands)
    return step.run(jaxpr, [*constants, *jax.tree.leaves(position), *refs])


def _axis_index(step: Step, _: Values, axis_name: Any) -> Values:
    return [step.named[axis_name] if axis_name in step.named else lax.axis_index(axis_name)]


def _add(semaphore: Any, amount: Any) -> None:
    if semaphore is not None:
        semaphore[...] = semaphore[...] + amount


def _wait(step: Step, semaphore: Any, amount: Any, decrements: Any = True) -> None:
    if step.peers:
        step.peers.note_wait(semaphore[...] - amount < 0)
    _add(semaphore, jnp.where(decrements, -amount, 0))


def _start_copy(step: Step, operands: Values, tree: Any, device_id_type: Any, **p: Any) -> None:
    source, target, arrived, sent, device = older.parts_of_copy(tree, operands)
    source, target, arrived, sent = map(memory.view, (source, target, arrived, sent))
    adds, size = p.get("add", False), memory.bits_in(target)
    _add(sent, size)
    if device is None:
        memory.copy(source, target, adds)
        _add(arrived, size)
        return
    if not all(isinstance(length, int) for length in target.shape):
        raise Unsupported("it copies a slice of dynamic size to another device")
    (buffer, place), (semaphores, slot) = memory.parts(target), memory.parts(arrived)

    def receive(message: Any) -> None:
        data, their_place, their_slot = message
        memory.copy(data, memory.view(buffer, their_place), adds)
        _add(memory.view(semaphores, their_slot), size)

    assert step.peers
    step.peers.send(device, device_id_type.name == "LOGICAL", (source[...], place, slot), receive)


def _wait_for_copy(step: Step, operands: Values, tree: Any, **_: Any) -> None:
    target, semaphore = map(memory.view, older.parts_of_copy(tree, operands)[1:3])
    _wait(step, semaphore, memory.bits_in(target))


def _signal(step: Step, operands: Values, args_tree: Any, device_id_type: Any, **_: Any) -> None:
    semaphores, slot, amount, device, other_core = args_tree.unflatten(operands)
    if other_core is not None:
        raise Unsupported("it signals between the cores of a chip")

    def receive(message: Any) -> None:
        _add(memory.view(semaphores, message[0]), message[1])

    if device is None:
        receive((slot, amount))
    else:
        assert step.peers
        step.peers.send(device, device_id_type.name == "LOGICAL", (slot, amount), receive)


def _wait_for_signal(step: Step, operands: Values, args_tree: Any, **p: Any) -> None:
    semaphores, slot, amount, *decrements = args_tree.unflatten(operands)
    _wait(step, memory.view(semaphores, slot), amount, p.get("decrement", *decrements or [True]))


def _read_semaphore(_step: Step, operands: Values, args_tree: Any, **_: Any) -> Values:
    semaphores, slot = args_tree.unflatten(operands)
    return [memory.view(semaphores, slot)[...]]


_RULES: dict[str, Callable[..., Values | None]] = {
    "cond": _cond,
    "while": _while,
    "scan": _scan,
    "run_scoped": _run_scoped,
    "pipeline_body": _pipeline_body,
    "new_ref": lambda _step, operands, **_: [older.new_ref(operands[0])],
    "program_id": lambda step, _, axis: [step.indices[axis]],
    "num_programs": lambda step, _, axis: [jnp.int32(step.sizes[axis])],
    "axis_index": _axis_index,
    "dma_start": _start_copy,
    "dma_wait": _wait_for_copy,
    "get_barrier_semaphore": lambda step, _operands, **_: [step.barrier],
    "semaphore_signal": _signal,
    "semaphore_wait": _wait_for_signal,
    "semaphore_read": _read_semaphore,
    **older.RULES,
}
