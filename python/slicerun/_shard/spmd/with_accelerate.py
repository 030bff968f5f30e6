"""Makes Accelerator.prepare shard, with batches and schedules meaning what they do with N ranks."""

from __future__ import annotations

from typing import Any

import torch_xla
from torch_xla.core import xla_model

from ..._repairs.patch import Function, Patch
from .. import versions
from ..plan import Plan
from . import batches, mesh, model


def leave_batches_alone(accelerator: Any) -> None:
    """For an owner that asks for global batches itself, and counts them as one process's."""
    accelerator._slicerun_has_global_batches = True


def _ranks(accelerator: Any) -> int:
    return 1 if getattr(accelerator, "_slicerun_has_global_batches", False) else mesh.size()


def _prepare_data_loader(
    prepare: Function, accelerator: Any, data_loader: Any, *rest: Any, **named: Any
) -> Any:
    if not getattr(data_loader, "_is_accelerate_prepared", False):
        if not accelerator.use_seedable_sampler:
            batches.shuffle_as_ranks_do(data_loader)
        if not accelerator.split_batches:
            data_loader = batches.widen(data_loader, _ranks(accelerator))
    return prepare(accelerator, data_loader, *rest, **named)


def _as_only_process(prepare: Function, *arguments: Any, **keywords: Any) -> Any:
    return prepare(*arguments, **{**keywords, "num_processes": 1})


def _send_batch(_original: Function, tensor: Any, device: Any, **_named: Any) -> Any:
    return xla_model.send_cpu_data_to_device([tensor], device, mesh.BySample())[0]


def _prepare_scheduler(prepare: Function, accelerator: Any, scheduler: Any) -> Any:
    """With N ranks, Accelerate moves a schedule by N steps at a time, and scripts count on it."""
    prepared = prepare(accelerator, scheduler)
    if prepared is not scheduler and prepared.step_with_optimizer and not prepared.split_batches:
        step = prepared.step

        def step_for_each_rank(*arguments: Any, **keywords: Any) -> None:
            for _ in range(_ranks(accelerator) if accelerator.sync_gradients else 1):
                step(*arguments, **keywords)

        prepared.step = step_for_each_rank
    return prepared


def _backward(backward: Function, accelerator: Any, *arguments: Any, **keywords: Any) -> None:
    """Ends the program here. One that went on to clip or accumulate might keep gradients whole."""
    backward(accelerator, *arguments, **keywords)
    torch_xla.sync()


def install(patch: Patch, accelerate: Any, plan: Plan) -> None:
    versions.check("accelerate")
    owner = accelerate.Accelerator

    def prepare_model(prepare: Function, accelerator: Any, *arguments: Any, **keywords: Any) -> Any:
        model.shard(arguments[0] if arguments else keywords["model"], plan)
        return prepare(accelerator, *arguments, **keywords)

    def prepare_optimizer(
        prepare: Function, accelerator: Any, optimizer: Any, *rest: Any, **named: Any
    ) -> Any:
        if not hasattr(optimizer, "gradient_state"):
            model.follow(optimizer, plan)
        return prepare(accelerator, optimizer, *rest, **named)

    patch.replace(owner, "prepare_model", prepare_model)
    patch.replace(owner, "prepare_optimizer", prepare_optimizer)
    patch.replace(owner, "num_processes", lambda _, accelerator: _ranks(accelerator))
    patch.replace(owner, "prepare_data_loader", _prepare_data_loader)
    patch.replace(owner, "prepare_scheduler", _prepare_scheduler)
    patch.replace(owner, "backward", _backward)
    patch.replace(accelerate.accelerator, "prepare_data_loader", _as_only_process)
    patch.replace(accelerate.data_loader, "send_to_device", _send_batch)
