"""Copies and signals between devices, as collectives.

The devices go through the kernel in step, and whatever one sends arrives at once. That is one of
the orders that a TPU could take, provided that all devices repeat a loop that sends equally often,
and that no wait comes too early. Both are checked as the kernel runs.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from . import older
from .memory import Unsupported

_IN_STEP, _EARLY_WAIT, _NO_SUCH_DEVICE, _APART = range(4)
_FAULTS = {
    _EARLY_WAIT: "a device waits for a copy or signal that is sent later, or never",
    _NO_SUCH_DEVICE: "a device sends to one that is not in the mesh",
    _APART: "its devices do not all go through a loop that sends equally often",
}


def _fail(kernel: str, fault: Any) -> None:
    raise NotImplementedError(
        f"The virtual TPU cannot run the Pallas kernel {kernel}: {_FAULTS[int(fault)]}."
    )


class Peers:
    def __init__(self, kernel: str, mesh: dict[Any, int]) -> None:
        self._kernel = kernel
        self._mesh = mesh
        self._places = itertools.count()
        self._own_fault = older.new_ref(jnp.int32(_IN_STEP))
        self._fault = older.new_ref(jnp.int32(_IN_STEP))  # the same on every device

    def _number(self, device: Any, is_logical: bool) -> Any:
        if is_logical:
            return jnp.int32(device)
        if isinstance(device, dict):
            given = {}
            for key, value in device.items():
                axes = key if isinstance(key, tuple) else (key,)
                if not set(axes) <= set(self._mesh):
                    raise Unsupported("it sends between the cores of a chip")
                rest = value
                for axis in reversed(axes[1:]):
                    rest, given[axis] = divmod(rest, self._mesh[axis])
                given[axes[0]] = rest
            device = [given.get(axis, lax.axis_index(axis)) for axis in self._mesh]
        number = jnp.int32(0)
        for position, size in zip(jax.tree.leaves(device), self._mesh.values()):
            number = number * size + jnp.int32(position)
        return number

    def _gather(self, value: Any) -> Any:
        return lax.all_gather(jnp.asarray(value), tuple(self._mesh))

    def _meet(self, is_sender: Any, target: Any, then: Callable[[Any], None]) -> None:
        """Every place begins with the same collective, so devices at different ones find out."""
        place = jnp.int32(next(self._places))

        def meet() -> None:
            # Passing the last verdict on keeps XLA from putting the meetings in another order.
            fault = jnp.maximum(self._own_fault[...], self._fault[...])
            own = jnp.stack([place, jnp.int32(is_sender), target, fault])
            places, senders, targets, faults = self._gather(own).T
            is_astray = jnp.any((senders == 1) & ((targets < 0) | (targets >= len(targets))))
            targets = jnp.where(senders == 1, targets, -1)
            fault = jnp.where(is_astray, _NO_SUCH_DEVICE, faults.max())
            self._fault[...] = jnp.where(jnp.any(places != place), _APART, fault)
            lax.cond(self._fault[...] == _IN_STEP, lambda: then(targets), lambda: None)

        lax.cond(self._fault[...] == _IN_STEP, meet, lambda: None)

    def send(
        self,
        is_sender: Any,
        device: Any,
        is_logical: bool,
        message: Any,
        receive: Callable[[Any], None],
    ) -> None:
        """`receive` runs on `device`, and gets this one's `message`, which is a tree of arrays."""

        def deliver(targets: Any) -> None:
            messages = jax.tree.map(self._gather, message)
            own = self._number({}, is_logical=False)

            def take(sender: Any, _: None) -> None:
                theirs = jax.tree.map(lambda gathered: gathered[sender], messages)
                lax.cond(targets[sender] == own, lambda: receive(theirs), lambda: None)

            lax.fori_loop(0, len(targets), take, None)

        self._meet(is_sender, self._number(device, is_logical), deliver)

    def note_wait(self, is_early: Any) -> None:
        self._own_fault[...] = jnp.where(is_early, _EARLY_WAIT, self._own_fault[...])

    def finish(self) -> None:
        self._meet(False, jnp.int32(0), lambda _: None)
        fault = self._fault[...]
        fail = functools.partial(_fail, self._kernel)
        lax.cond(fault == _IN_STEP, lambda: None, lambda: jax.debug.callback(fail, fault))
