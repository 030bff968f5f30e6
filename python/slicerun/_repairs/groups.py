"""Makes TorchTPU's process groups take the calls that scripts make of NCCL's."""

from __future__ import annotations

from typing import Any

import torch

from .patch import Function, Patch


def own_device() -> torch.device:
    """A process has one, whose index need not be its local rank."""
    return torch.device("tpu", torch.accelerator.current_device_index())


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


def place_barriers(patch: Patch, distributed: Any) -> None:
    def names_other_device(
        group: Any = None, async_op: bool = False, device_ids: Any = None, *_: Any, **__: Any
    ) -> bool:
        return bool(device_ids) and device_ids != [own_device().index]

    def barrier(
        original: Function,
        group: Any = None,
        async_op: bool = False,
        device_ids: Any = None,
        *rest: Any,
        **named: Any,
    ) -> Any:
        return original(group, async_op, [own_device().index], *rest, **named)

    patch.replace(distributed, "barrier", barrier, only_if=names_other_device)


def gather_into_flat(patch: Patch, distributed: Any) -> None:
    def is_flat(output_tensor: Any, input_tensor: Any, *_rest: Any, **_named: Any) -> bool:
        return bool(
            input_tensor.device.type == "tpu" and output_tensor.dim() == 1 < input_tensor.dim()
        )

    def gather(
        original: Function, output_tensor: Any, input_tensor: Any, *rest: Any, **named: Any
    ) -> Any:
        return original(output_tensor, input_tensor.flatten(), *rest, **named)

    patch.replace(distributed, "all_gather_into_tensor", gather, only_if=is_flat)
    if hasattr(distributed, "all_gather_single"):  # its newer name
        patch.replace(distributed, "all_gather_single", gather, only_if=is_flat)
