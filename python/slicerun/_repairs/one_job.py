"""Leads Accelerate, and all that builds on it, onto torch.distributed and DDP under TorchTPU."""

from __future__ import annotations

import os
from typing import Any

import torch

from .._task import status
from .patch import Function, Patch

BACKEND = "tpu_dist"


def is_one_of_several() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "LOCAL_RANK" in os.environ


def own_device() -> torch.device:
    """A process has one, whose index need not be its local rank."""
    return torch.device("tpu", torch.accelerator.current_device_index())


def join_ranks(patch: Patch, module: Any) -> None:
    """MULTI_GPU is what scripts and libraries ask for when they mean DDP on accelerators."""

    def prepare_backend(
        original: Function, state: Any, cpu: bool = False, *rest: Any, **named: Any
    ) -> Any:
        backend, kind = original(state, cpu, *rest, **named)
        if cpu or kind != module.DistributedType.NO or not is_one_of_several():
            return backend, kind
        patch.report()
        state.device = state.device or own_device()
        return backend or BACKEND, module.DistributedType.MULTI_GPU

    patch.replace(module.PartialState, "_prepare_backend", prepare_backend, reports=False)


def refuse_lone_ranks(patch: Patch, module: Any) -> None:
    def start(original: Function, state: Any, *rest: Any, **named: Any) -> None:
        original(state, *rest, **named)
        if state.num_processes == 1 and is_one_of_several():
            status.refuse(
                f"Accelerate has not joined the job's {os.environ['WORLD_SIZE']} processes under "
                "TorchTPU, so each would train alone on all the data",
                "keep the repair one-job and use a release of Accelerate that it fits, or ask for "
                "one device with --num_processes 1",
            )

    patch.replace(module.PartialState, "__init__", start)


def place_replicas(patch: Patch, distributed: Any) -> None:
    def names_other_device(
        _ddp: Any, module: Any, device_ids: Any = None, *_: Any, **__: Any
    ) -> bool:
        is_on_tpu = any(weight.device.type == "tpu" for weight in module.parameters())
        return is_on_tpu and device_ids not in (None, [own_device()], [own_device().index])

    def start(
        original: Function,
        ddp: Any,
        module: Any,
        device_ids: Any = None,
        output_device: Any = None,
        *rest: Any,
        **named: Any,
    ) -> None:
        original(ddp, module, [own_device()], own_device(), *rest, **named)

    patch.replace(
        distributed.DistributedDataParallel, "__init__", start, only_if=names_other_device
    )
