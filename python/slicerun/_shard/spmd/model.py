"""Puts a model and its optimizer on the mesh, with every name and class left as it was."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import torch
import torch_xla
from torch_xla.core import xla_model
from torch_xla.distributed.fsdp import checkpoint_module
from torch_xla.experimental.spmd_fully_sharded_data_parallel import SpmdFullyShardedDataParallel

from ..layers import announce, find_layers, train_without_cache
from ..plan import Plan
from . import mesh


def _cut_output(_module: Any, _inputs: Any, output: Any) -> None:
    """This tells XLA to gather the weights, and not the activations or their gradients."""
    if isinstance(output, Mapping):
        output = tuple(output.values())
    for value in output if isinstance(output, (tuple, list)) else [output]:
        if isinstance(value, torch.Tensor) and value.dim() > 0:
            if mesh.cut_by_sample(value).requires_grad:
                value.register_hook(mesh.cut_by_sample)
            return


def _gather_again(saved: Any) -> Any:
    """Without a barrier, XLA keeps each weight whole from the forward pass to the backward."""
    if isinstance(saved if saved._base is None else saved._base, torch.nn.Parameter):
        saved = saved.clone()
        xla_model.optimization_barrier_([saved])
    return saved


def _release_after_use(module: Any) -> None:
    hooks = torch.autograd.graph.saved_tensors_hooks(lambda saved: saved, _gather_again)
    module.register_forward_pre_hook(lambda *_: hooks.__enter__())
    module.register_forward_hook(lambda *_: hooks.__exit__(), always_call=True)


def _shard_weights(model: Any, layers: list[Any]) -> None:
    """FSDPv2 does its work as it is built. Keeping the wrapper would rename every saved weight."""
    for parameter in model.parameters():
        if max(parameter.shape, default=0) % mesh.size():  # an odd vocabulary, say
            mesh.cut_like_weights(parameter)
    rest = torch.nn.Sequential(torch.nn.ParameterList(model.parameters()))
    for module in [*layers, rest]:
        SpmdFullyShardedDataParallel(module, mesh=mesh.mesh())


def _checkpoint(model: Any, layers: list[Any]) -> None:
    """Transformers' own checkpointing is undone by XLA, which merges the repeated work."""
    if getattr(model, "is_gradient_checkpointing", False):
        model.gradient_checkpointing_disable()
    train_without_cache(model)
    for layer in layers:
        checkpoint_module(layer)


def _cut_loaded(state: dict[str, Any], prefix: str, *_ignored: Any) -> None:
    for name, value in state.items():
        if name.startswith(prefix) and isinstance(value, torch.Tensor):
            state[name] = mesh.cut_like_weights(value.to(torch_xla.device()))


def shard(model: Any, plan: Plan) -> None:
    if not plan.take_on(model):
        return
    layers = find_layers(model)
    products = [m for m in model.modules() if type(m).__name__ in ("Linear", "Conv1D")]
    model.to(torch_xla.device())  # nothing is sent yet
    if plan.sharding == "fsdp":
        for module in products:
            _release_after_use(module)
        _shard_weights(model, layers)
        model._register_load_state_dict_pre_hook(_cut_loaded)
    place = mesh.cut_like_weights if plan.sharding == "fsdp" else mesh.keep_whole
    for parameter in model.parameters():
        if place(parameter).requires_grad:
            # A gradient is often a view, whose base would stay on the device with it.
            parameter.register_hook(lambda gradient: place(gradient.clone()))
    checkpoints = plan.checkpoints or getattr(model, "is_gradient_checkpointing", False)
    if checkpoints:
        _checkpoint(model, layers)
    for module in [*products, *layers, model]:
        module.register_forward_hook(_cut_output)
    announce(model, layers, plan.sharding, mesh.size(), checkpoints)


def follow(optimizer: Any, plan: Plan) -> None:
    """Places the optimizer's state before it is first computed, and again when it is loaded."""
    place = mesh.keep_whole if plan.sharding == "replicated" else mesh.cut_like_weights

    def place_state(*_ignored: Any) -> None:
        for state in optimizer.state.values():
            for value in state.values():
                if isinstance(value, torch.Tensor):
                    place(value)

    place_state()
    optimizer.register_step_post_hook(place_state)
    optimizer.register_load_state_dict_post_hook(place_state)
