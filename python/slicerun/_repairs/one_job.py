"""Leads Accelerate, and all that builds on it, onto torch.distributed and DDP under TorchTPU."""

from __future__ import annotations

import os
from typing import Any

from .._task import status
from .groups import own_device
from .patch import Function, Patch

BACKEND = "tpu_dist"


def is_one_of_several() -> bool:
    return int(os.environ.get("WORLD_SIZE", "1")) > 1 and "LOCAL_RANK" in os.environ


def join_ranks(patch: Patch, module: Any) -> None:
    """MULTI_GPU is what scripts and libraries ask for when they mean DDP on accelerators."""
    kinds = module.DistributedType

    def prepare_backend(
        original: Function,
        state: Any,
        cpu: bool = False,
        sagemaker_dp: bool = False,
        backend: str | None = None,
    ) -> Any:
        chosen = original(state, cpu, sagemaker_dp, backend)
        if cpu or chosen[1] not in (kinds.NO, kinds.MULTI_CPU):  # the second, in older releases
            return chosen
        if not is_one_of_several() and state.default_device.type == "tpu":
            return chosen
        patch.report()
        state.device = state.device or own_device()
        return (backend or BACKEND, kinds.MULTI_GPU) if is_one_of_several() else (None, kinds.NO)

    patch.require(module.PartialState, "default_device")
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


def refuse_lightning(patch: Patch, module: Any) -> None:
    def choose(original: Function) -> Any:
        if (accelerator := original()) == "cpu":
            status.refuse(
                "Lightning cannot reach a TPU through TorchTPU, and would train on the CPU",
                "run the script with torch_xla, which Lightning supports",
            )
        return accelerator

    connector = getattr(module, "_AcceleratorConnector", None) or module._Connector  # or Fabric's
    patch.replace(connector, "_choose_auto_accelerator", choose)
