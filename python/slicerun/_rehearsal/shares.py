"""Answers for the ranks that would hold the other shares, under --shard with TorchTPU."""

from __future__ import annotations

from typing import Any

import torch

from .._repairs.patch import Function, Patch
from .._task.imports import after_import
from . import guard, hollow


def _collect(_original: Function, tensor: Any, asker: int) -> Any:
    if tensor.numel() * tensor.element_size() > guard.LARGE_BYTES:
        return hollow.make(tensor.shape, tensor.dtype)
    return torch.zeros(tensor.shape, dtype=tensor.dtype, device="cpu")


def answer_alone(patch: Patch, _torch: Any) -> None:
    def exchange(_original: Function, *numbers: int) -> list[list[int]]:
        return [list(numbers)]

    def install(shares: Any) -> None:
        size = torch.distributed.get_world_size
        patch.replace(shares.meetings, "size", lambda _: size())
        patch.replace(shares.meetings, "exchange", exchange)
        patch.replace(shares, "_collect", _collect)

    after_import(f"{__name__.partition('.')[0]}._shard.fsdp.shares", install)
