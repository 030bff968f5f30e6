"""Corrects operations for which torch_xla computes something else than PyTorch's other devices."""

from __future__ import annotations

from typing import Any

import torch

from .patch import Function, Patch


def _tracks_variance(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    *_rest: Any,
    **_named: Any,
) -> bool:
    return training and running_var is not None and input.device.type == "xla"


def _batch_norm(
    original: Function,
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    kept = running_var * (1 - momentum)
    output = original(input, running_mean, running_var, weight, bias, training, momentum, eps)
    samples = input.numel() // input.size(1)
    running_var.data.add_((running_var.data - kept) / (samples - 1))
    return output


def unbias_variance(patch: Patch, _torch: Any) -> None:
    patch.replace(torch.nn.functional, "batch_norm", _batch_norm, only_if=_tracks_variance)
