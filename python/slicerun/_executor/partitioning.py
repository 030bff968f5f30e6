"""Stands in for custom_partitioning's callbacks. `_partitioning` says how the job answers."""

from __future__ import annotations

import json
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
import jax.numpy as jnp
from jaxlib.mlir import ir

from .. import _partitioning
from . import editing, private
from .wire import Code, DeviceError

TARGET = "CustomSPMDPartitioning"
_OUR_TARGET = "VirtualPartitioning"  # JAX has taken the other name, in this process too

_by_id: weakref.WeakValueDictionary[int, Partitioning] = weakref.WeakValueDictionary()


def _zeros(shapes: Any, shardings: Any, result: Any, sharding: Any) -> tuple[bytes, Any, Any]:
    """An answer that lets the compiler go on to its other questions."""

    def shard(shape: Any, sharding: Any) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(sharding.tile(shape).dimensions(), shape.numpy_dtype())

    if result.is_tuple():
        results = list(map(shard, result.tuple_shapes(), sharding.tuple_elements()))
    else:
        results = [shard(result, sharding)]
    body = jax.jit(lambda *_: [jnp.zeros(r.shape, r.dtype) for r in results], keep_unused=True)
    with jax.enable_x64(True):
        return body.lower(*map(shard, shapes, shardings)).as_text().encode(), shardings, sharding


class Partitioning:
    """The calls of one module. Must outlive every compilation of it."""

    def __init__(self, module: ir.Module, adapt: Callable[[ir.Module], None]) -> None:
        """`adapt` makes an answer's operations fit the CPU's compiler."""
        attributes = module.operation.attributes
        self._answers: dict[str, Any] = {}
        if _partitioning.ANSWERS in attributes:
            self._answers = json.loads(attributes[_partitioning.ANSWERS].value)
            del attributes[_partitioning.ANSWERS]
        for answer in self._answers.values():
            if isinstance(answer, list):
                body = ir.Module.parse(answer[0])
                adapt(body)
                answer[0] = _partitioning.encode(str(body).encode())
        self._unanswered: list[str] = []
        self._has_guessed_a_sharding = False
        _by_id[id(self)] = self
        for call in editing.find(module, "stablehlo.custom_call"):
            if call.attributes["call_target_name"].value == TARGET:
                config = f"{id(self)} {call.attributes['backend_config'].value}"
                call.attributes["call_target_name"] = ir.StringAttr.get(_OUR_TARGET)
                call.attributes["backend_config"] = ir.StringAttr.get(config)

    def ask(self, name: str, arguments: list[Any], guess: Callable[..., Any], key: bytes) -> Any:
        question = json.dumps(_partitioning.encode([name, *arguments, key]))
        if question in self._answers:
            return _partitioning.decode(self._answers[question])
        # What follows from a guess might never be asked of the job's callbacks on other devices.
        if not self._has_guessed_a_sharding and question not in self._unanswered:
            self._unanswered.append(question)
        self._has_guessed_a_sharding |= name != "partition"
        return guess(*arguments)

    @contextmanager
    def fully_answered(self) -> Iterator[None]:
        """Fails a compilation that had to guess."""
        try:
            yield
        finally:
            if self._unanswered:
                raise DeviceError(Code.UNIMPLEMENTED, _partitioning.refusal(self._unanswered))


def _callback(name: str, guess: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        owner, key = arguments[-1].split()
        return _by_id[int(owner)].ask(name, list(arguments[:-1]), guess, key)

    return call


private.add_partitioner(
    _OUR_TARGET,
    _callback("propagate_user_sharding", lambda sharding, _shape: sharding),
    _callback("partition", _zeros),
    _callback("infer_sharding_from_operands", lambda *_: None),
)
