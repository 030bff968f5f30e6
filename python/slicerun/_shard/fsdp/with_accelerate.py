"""Makes Accelerator.prepare shard a model where it would wrap it in DDP."""

from __future__ import annotations

import functools
import os
from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)
from torch.utils.checkpoint import checkpoint

from ..._repairs.patch import Function, Patch
from .. import versions
from ..layers import announce, find_layers, is_checkpointing, train_without_cache
from ..plan import Plan
from . import model as models
from . import optimizers, shares
from .updates import Updates


def _checkpoint(model: Any, layers: list[Any]) -> None:
    def run(forward: Function, *arguments: Any, **keywords: Any) -> Any:
        call = functools.partial(forward, **keywords)
        return checkpoint(call, *arguments, use_reentrant=False)

    train_without_cache(model)
    for layer in layers:
        layer.forward = functools.wraps(layer.forward)(functools.partial(run, layer.forward))


def _is_sharded(plan: Plan, accelerator: Any) -> bool:
    return plan.sharding != "replicated" and accelerator.num_processes > 1


def _carry_out(plan: Plan, accelerator: Any, model: Any) -> None:
    layers = find_layers(model)
    has_checkpoints = is_checkpointing(model)
    if plan.checkpoints and not has_checkpoints:
        _checkpoint(model, layers)
    if _is_sharded(plan, accelerator):
        dtype = torch.bfloat16 if accelerator.native_amp else None
        models.shard(model, layers, accelerator.device, plan.sharding == "fsdp", dtype)
        for prepared in accelerator._optimizers:
            optimizers.follow(prepared.optimizer)
    checkpoints = plan.checkpoints or has_checkpoints
    announce(model, layers, plan.sharding, accelerator.num_processes, checkpoints)


def _prepare_optimizer(
    prepare: Function, accelerator: Any, optimizer: Any, device_placement: Any = None
) -> Any:
    if not hasattr(optimizer, "gradient_state"):
        optimizers.follow(optimizer)
    return prepare(accelerator, optimizer, device_placement=False)


def _clip(clip: Function, parameters: Any, *rest: Any, **named: Any) -> Any:
    """Returns a norm that a rank can read by itself."""
    weights = [parameters] if isinstance(parameters, torch.Tensor) else parameters
    with Updates():
        norm = clip(list(map(models.successor, weights)), *rest, **named)
    return norm.full_tensor() if isinstance(norm, DTensor) else norm


def _clip_norm(clip: Function, accelerator: Any, *arguments: Any, **keywords: Any) -> Any:
    return _clip(functools.partial(clip, accelerator), *arguments, **keywords)


def _save(save: Function, accelerator: Any, *arguments: Any, **keywords: Any) -> Any:
    """A script's own hooks may write on any rank."""
    on_each_host = accelerator.project_configuration.save_on_each_node
    writes = accelerator.is_local_main_process if on_each_host else accelerator.is_main_process
    with shares.unread(not writes and not accelerator._save_model_state_pre_hook):
        return save(accelerator, *arguments, **keywords)


def _load_state(load: Function, accelerator: Any, *arguments: Any, **keywords: Any) -> Any:
    with shares.unread(not accelerator._load_model_state_pre_hook):
        return load(accelerator, *arguments, **{**keywords, "map_location": "cpu"})


def _load_file(load: Function, f: Any, *rest: Any, **named: Any) -> Any:
    """Under torch_xla, --shard leaves one random state, with the place in an accumulation."""
    folder, name = os.path.split(f)
    if name.startswith("random_states_") and not os.path.exists(f):
        f = os.path.join(folder, "random_states_0.pkl")
    return load(f, *rest, **{"mmap": True, **named})  # so that a host's ranks share one copy


def _whole_on_host(tensor: Any, *arguments: Any, **keywords: Any) -> Any:
    """Stands in for DTensor.cpu, since a script that has not asked for shares expects none."""
    [whole] = shares.fetch([tensor])
    whole = whole.full_tensor() if isinstance(whole, DTensor) else whole
    return whole.cpu(*arguments, **keywords)


def install(patch: Patch, accelerate: Any, plan: Plan) -> None:
    def prepare_model(
        prepare: Function,
        accelerator: Any,
        model: Any,
        device_placement: Any = None,
        evaluation_mode: bool = False,
    ) -> Any:
        has_weights = next(model.parameters(), None) is not None
        is_prepared = getattr(model, "_is_accelerate_prepared", False)
        if has_weights and not is_prepared and plan.take_on(model):
            _carry_out(plan, accelerator, model)
        if has_weights and _is_sharded(plan, accelerator):  # it is in place, and needs no DDP
            device_placement, evaluation_mode = False, True
        return prepare(accelerator, model, device_placement, evaluation_mode)

    def is_sharded(accelerator: Any, *_rest: Any, **_named: Any) -> bool:
        return _is_sharded(plan, accelerator)

    versions.check("accelerate")
    owner = accelerate.Accelerator
    patch.replace(owner, "prepare_model", prepare_model)
    if plan.sharding == "replicated":
        return
    patch.replace(owner, "prepare_optimizer", _prepare_optimizer, only_if=is_sharded)
    patch.replace(owner, "clip_grad_norm_", _clip_norm)
    patch.replace(torch.nn.utils, "clip_grad_norm_", _clip)
    patch.replace(torch.nn.utils, "clip_grad_value_", _clip)
    patch.replace(owner, "save_state", _save)
    patch.replace(owner, "save_model", _save)
    patch.replace(owner, "load_state", _load_state)
    patch.replace(accelerate.checkpointing, "load", _load_file)
    patch.set(DTensor, "cpu", _whole_on_host)
    register_optimizer_step_pre_hook(optimizers.before_step)
    register_optimizer_step_post_hook(optimizers.after_step)
