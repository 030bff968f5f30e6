"""Makes torch.utils.checkpoint run on XLA, and save memory there."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .patch import Function, Patch


def _on_device(values: Any) -> list[Any]:
    return [v for v in tree_leaves(values) if torch.is_tensor(v) and v.device.type == "xla"]


class _Segment:
    """The function to checkpoint. Any call but the first is the backward pass's."""

    def __init__(self, function: Function, device: str, keeps_seed: bool) -> None:
        from torch_xla.core import xla_model

        self._xla = xla_model
        self._function = function
        self._device = device  # the backward pass has a thread of its own
        self._seed = xla_model.get_rng_state(device) if keeps_seed else None
        self._precision = torch.get_autocast_dtype("xla"), torch.is_autocast_enabled("xla")
        self._has_run = False
        self.gradients: list[Any] = []

    @contextlib.contextmanager
    def _as_at_first(self) -> Iterator[None]:
        seed = self._xla.get_rng_state(self._device)
        self._xla.set_rng_state(seed if self._seed is None else self._seed, self._device)
        try:
            with torch.autocast("xla", *self._precision):
                yield
        finally:
            self._xla.set_rng_state(seed, self._device)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if not self._has_run:
            self._has_run = True
            return self._function(*arguments, **keywords)
        # XLA would see that it has these results already, and keep them. With the gradients behind
        # the same barrier, it cannot start on them early either.
        self._xla.optimization_barrier_(_on_device((arguments, keywords, self.gradients)))
        self.gradients.clear()
        with self._as_at_first():
            return self._function(*arguments, **keywords)


def _checkpoint(original: Function, function: Function, *arguments: Any, **keywords: Any) -> Any:
    device = str(_on_device((arguments, keywords))[0].device)
    segment = _Segment(function, device, keywords.get("preserve_rng_state", True))
    result = original(segment, *arguments, **keywords)
    for output in _on_device(result):
        if output.requires_grad:
            output.register_hook(segment.gradients.append)
    return result


def _has_device_input(*arguments: Any, **keywords: Any) -> bool:
    return bool(_on_device((arguments, keywords)))


def install(patch: Patch, module: Any) -> None:
    patch.replace(module, "checkpoint", _checkpoint, only_if=_has_device_input)
    # PyTorch then keeps the host's random state and precision, and we keep the device's.
    patch.replace(module, "_infer_device_type", lambda *_: "cpu", only_if=_has_device_input)
