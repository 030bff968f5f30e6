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
from jax._src.pallas.mosaic import pipeline, random

from . import arithmetic, memory, older
from .memory import Unsupported
from .peers import Peers

Values = Sequence[Any]

CALLS = ("jit", "closed_call", "custom_jvp_call", "custom_vjp_call", "remat2", "checkpoint")
_HINTS = ("delay", "add_dependency", "trace_value", "free_ref", "request_p_state")


@dataclasses.dataclass
class Step:
    """One run of the body, and where in the grid it is."""

    barrier: Any
    generator: arithmetic.Generator
    peers: Peers | None  # None if the kernel sends nothing
    indices: Values = ()
    sizes: Values = ()
    named: dict[Any, Any] = dataclasses.field(default_factory=dict)
    is_taken: Any = True  # an array, in a branch that all devices go through; see `_cond`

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
        if self.is_taken is not True and not _is_for_all_devices(equation):
            inside = dataclasses.replace(self, is_taken=True)
            return list(
                lax.cond(
                    self.is_taken,
                    lambda: list(inside._apply(equation, operands) or ()),
                    lambda: [memory.garbage(v.aval.shape, v.aval.dtype) for v in equation.outvars],
                )
            )
        if primitive.name in _RULES:
            return _RULES[primitive.name](self, operands, **parameters)
        if primitive.name in CALLS:
            return self.run(parameters.get("jaxpr") or parameters["call_jaxpr"], operands)
        if primitive.name in _HINTS:
            return None
        if primitive.name == "emit_pipeline":
            return self.run(_expand_pipeline(equation), operands)
        if primitive.name == "empty_ref":
            return [memory.allocate(equation.outvars[0].aval)]
        if primitive.name in _KEY_RULES and (kind := _tpu_key_kind(equation)):
            return [_KEY_RULES[primitive.name](self, kind, *operands, **parameters)]
        results = older.bind(primitive, operands, parameters)
        return list(results) if primitive.multiple_results else [results]


def _expand_pipeline(equation: Any) -> Any:
    """Into loops, copies and `pipeline_body`. In JAX 0.10, emit_pipeline does so by itself."""
    if not hasattr(pipeline, "emit_pipeline_to_jaxpr"):
        raise Unsupported("emit_pipeline as a primitive needs a newer JAX")
    kinds = [atom.aval for atom in equation.invars]
    return pipeline.emit_pipeline_to_jaxpr(kinds, grid_names=(), grid_sizes=(), **equation.params)


def _get(_step: Step, operands: Values, tree: Any, **_: Any) -> Values:
    return [memory.read(memory.view(operands[0], tree.unflatten(operands[1:])))]


def _load(_step: Step, operands: Values, args_tree: Any, **_: Any) -> Values:
    """The TPU's lowering refuses a load with a mask."""
    return [memory.read(memory.view(*args_tree.unflatten(operands)[:2]))]


def _exchange(buffer: Any, transforms: Any, value: Any, mask: Any = None) -> Values:
    ref = memory.view(buffer, transforms)
    before = memory.read(ref)
    memory.write(ref, value, mask)
    return [before]


def _swap(_step: Step, operands: Values, tree: Any, **_: Any) -> Values:
    return _exchange(operands[0], tree.unflatten(operands[2:]), operands[1])


def _store(_step: Step, operands: Values, args_tree: Any, **_: Any) -> Values:
    return _exchange(*args_tree.unflatten(operands))


def _add_to(_step: Step, operands: Values, tree: Any, **_: Any) -> None:
    ref = memory.view(operands[0], tree.unflatten(operands[2:]))
    memory.write(ref, memory.read(ref) + operands[1])


def _tpu_key_kind(equation: Any) -> Any:
    """JAX's description of the equation's keys, if they are for the TPU's generator."""
    atoms = [*equation.invars, *equation.outvars]
    kind = next(atom.aval.dtype._impl for atom in atoms if arithmetic.is_key(atom.aval))
    return kind if random.is_pallas_impl(kind) else None


def _fold_in(step: Step, kind: Any, *operands: Any) -> Any:
    return step.run(jax.make_jaxpr(kind.fold_in)(*operands), operands)[0]


def _draw(step: Step, kind: Any, key: Any, shape: Any, **_: Any) -> Any:
    if kind.key_shape:
        step.generator.seed([key])
    return step.generator.bits(shape).view(jnp.uint32)


def _key_of(words: Any, kind: Any) -> Any:
    """The stateful functions pass a key around that holds nothing, and cannot be made."""
    if not kind.key_shape:
        return None
    data = jnp.broadcast_to(jnp.array(words).astype(jnp.uint32), kind.key_shape)
    return jax.random.wrap_key_data(data, impl=kind)


def _computed(function: Callable[..., Any]) -> Callable[..., Values]:
    return lambda _step, operands, **parameters: [function(*operands, **parameters)]


def equations(jaxpr: Any) -> Iterator[Any]:
    for equation in jaxpr.eqns:
        yield equation
        for inner in core.jaxprs_in_params(equation.params):
            yield from equations(inner)


def _is_remote(equation: Any) -> bool:
    if equation.primitive.name == "dma_start":
        kinds = [atom.aval for atom in equation.invars]
        return older.parts_of_copy(equation.params["tree"], kinds)[4] is not None
    if equation.primitive.name == "semaphore_signal":
        return equation.params["args_tree"].unflatten(equation.invars)[3] is not None
    return False


def sends(jaxpr: Any) -> bool:
    return any(map(_is_remote, equations(jaxpr)))


def _is_for_all_devices(equation: Any) -> bool:
    """Whether a device runs this even in a branch that it does not take."""
    if equation.primitive.name == "while":
        return False
    inner = core.jaxprs_in_params(equation.params)
    allocates = equation.primitive.name in ("new_ref", "empty_ref", "get_barrier_semaphore")
    return allocates or _is_remote(equation) or any(map(sends, inner))


def _cond(step: Step, operands: Values, branches: Any, **_: Any) -> Values:
    """A send is a collective, so all devices go through a branch with one, and skip the rest."""
    index, *arguments = operands
    if not any(sends(getattr(branch, "jaxpr", branch)) for branch in branches):
        return list(
            lax.switch(index, [functools.partial(step.run, b, arguments) for b in branches])
        )
    results = [
        dataclasses.replace(step, is_taken=step.is_taken & (jnp.int32(index) == number)).run(
            branch, arguments
        )
        for number, branch in enumerate(branches)
    ]
    return [lax.select_n(index, *options) for options in zip(*results)]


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
    *refs, device = older.parts_of_copy(tree, operands)
    is_logical = device_id_type.name == "LOGICAL"
    memory.with_chosen(
        functools.partial(_copy, step, device, is_logical, p.get("add", False)), *refs
    )


def _copy(step: Step, device: Any, is_logical: bool, adds: bool, *refs: Any) -> None:
    source, target, arrived, sent = refs
    size = memory.bits_in(target)
    _add(sent, size * step.is_taken)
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
    step.peers.send(step.is_taken, device, is_logical, (memory.read(source), place, slot), receive)


def _wait_for_copy(step: Step, operands: Values, tree: Any, **_: Any) -> None:
    target, semaphore = older.parts_of_copy(tree, operands)[1:3]
    size = memory.bits_in(target)
    memory.with_chosen(lambda chosen: _wait(step, chosen, size), semaphore)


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
        step.peers.send(
            step.is_taken, device, device_id_type.name == "LOGICAL", (slot, amount), receive
        )


def _wait_for_signal(step: Step, operands: Values, args_tree: Any, **p: Any) -> None:
    semaphores, slot, amount, *decrements = args_tree.unflatten(operands)
    _wait(step, memory.view(semaphores, slot), amount, p.get("decrement", *decrements or [True]))


def _read_semaphore(_step: Step, operands: Values, args_tree: Any, **_: Any) -> Values:
    semaphores, slot = args_tree.unflatten(operands)
    return [memory.view(semaphores, slot)[...]]


_KEY_RULES: dict[str, Callable[..., Any]] = {
    "random_seed": lambda _step, kind, seed, **_: _key_of(seed, kind),
    "random_fold_in": _fold_in,
    "random_bits": _draw,
}

_RULES: dict[str, Callable[..., Values | None]] = {
    "get": _get,
    "swap": _swap,
    "addupdate": _add_to,
    "masked_load": _load,
    "masked_swap": _store,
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
    "prng_seed": lambda step, seeds: step.generator.seed(seeds),
    "prng_random_bits": lambda step, _, shape: [step.generator.bits(shape)],
    "prng_split": lambda _step, keys: list(jax.random.key_data(keys[0]).ravel()),
    "prng_join": lambda _step, words, impl: [_key_of(words, impl)],
    "stochastic_round": _computed(arithmetic.stochastic_round),
    "pack_elementwise": _computed(arithmetic.pack),
    "unpack_elementwise": _computed(arithmetic.unpack),
    **older.RULES,
}
