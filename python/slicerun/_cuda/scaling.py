"""GradScaler on the TPU, with the two operators that TorchTPU lacks for it."""

from __future__ import annotations

import functools
from typing import Any

import torch

from .._repairs.patch import Function, Patch
from . import hooks


def _unscale(gradients: list[Any], found_inf: Any, inverse_scale: Any) -> None:
    for gradient in gradients:
        found_inf.masked_fill_(~gradient.isfinite().all(), 1)
        gradient.mul_(inverse_scale.reshape(()))


def _update_scale(
    scale: Any, streak: Any, found_inf: Any, growth: float, backoff: float, interval: int
) -> Any:
    has_overflowed = found_inf.reshape(()) != 0
    steps = torch.where(has_overflowed, 0, streak + 1)
    grown = scale * growth
    kept = torch.where((steps == interval) & grown.isfinite(), grown, scale)
    streak.copy_(steps % interval)
    return scale.copy_(torch.where(has_overflowed, scale * backoff, kept))


_OPERATORS: dict[str, Function] = {
    "_amp_foreach_non_finite_check_and_unscale_": _unscale,
    "_amp_update_scale_": _update_scale,
}


@functools.lru_cache(maxsize=None)
def _register_operators() -> Any:
    """They last as long as the result, which the cache keeps."""
    library = torch.library.Library("aten", "IMPL")
    for name, function in _OPERATORS.items():
        if not torch._C._dispatch_has_kernel_for_dispatch_key(f"aten::{name}", "PrivateUse1"):
            library.impl(name, function, "PrivateUse1")
    return library


def map_scaler(patch: Patch) -> None:
    def create(
        original: Function, self: Any, device: str = "cuda", *rest: Any, **keywords: Any
    ) -> None:
        _register_operators()
        original(self, hooks.device(device), *rest, **keywords)

    patch.replace(torch.amp.GradScaler, "__init__", create)
