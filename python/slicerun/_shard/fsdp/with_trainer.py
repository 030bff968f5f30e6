"""Trainer and PEFT shard through Accelerator.prepare. This keeps whole tensors off the devices."""

from __future__ import annotations

from typing import Any

import torch
from torch.distributed.tensor import DTensor

from ..._repairs.patch import Function, Patch
from ..._task import status
from .. import trainers
from ..plan import Plan
from . import model as models


def _load_on_host(load: Function, *arguments: Any, **keywords: Any) -> Any:
    """Mapped, so that a host's ranks share one copy."""
    return load(*arguments, **{**keywords, "map_location": "cpu", "mmap": True})


def _load_optimizer(load: Function, trainer: Any, checkpoint: Any) -> None:
    meanwhile = Patch("shard", is_quiet=True)
    meanwhile.replace(torch, "load", _load_on_host)
    try:
        load(trainer, checkpoint)
    finally:
        meanwhile.undo()


def install(patch: Patch, module: Any, _plan: Plan) -> None:
    trainers.install(patch, module)
    patch.replace(module.Trainer, "_load_optimizer_and_scheduler", _load_optimizer)


def merge_on_host(patch: Patch, module: Any, _plan: Plan) -> None:
    """Scripts merge on one rank, and the adapters that they remove are in FSDP's lists."""

    def is_sharded(tuner: Any, *_rest: Any, **_named: Any) -> bool:
        return any(isinstance(weight, DTensor) for weight in tuner.parameters())

    def unload(original: Function, tuner: Any, *rest: Any, **named: Any) -> Any:
        status.send("note a sharded model that drops its adapters moves to the host's memory")
        models.bring_to_host(tuner)
        return original(tuner, *rest, **named)

    patch.replace(module.BaseTuner, "_unload_and_optionally_merge", unload, only_if=is_sharded)
