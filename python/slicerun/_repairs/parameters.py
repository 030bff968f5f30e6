"""Moves a model's parameters to and from the TPU as to a GPU: each stays the object that it was."""

from __future__ import annotations

from typing import Any

import torch

from .patch import Function, Patch


def has_moved(old: Any, new: Any) -> bool:
    places = {tensor.device.type for tensor in (old, new) if tensor is not None}
    return places in ({"cpu", "xla"}, {"cpu", "tpu"})


def put_into(old: Any, new: Any) -> None:
    torch._C._swap_tensor_impl(old, new)
    for name in "_backward_hooks", "_post_accumulate_grad_hooks":
        if hooks := getattr(old, name):
            setattr(old, name, hooks)  # the setter attaches them to the new data


def keep_identity(patch: Patch, module: Any) -> None:
    def apply(original: Function, layer: Any, *rest: Any, **named: Any) -> Any:
        before = dict(layer._parameters.items())
        result = original(layer, *rest, **named)
        moved = [name for name, old in before.items() if has_moved(old, layer._parameters[name])]
        for name in moved:
            patch.report()
            put_into(before[name], layer._parameters[name])
            layer._parameters[name] = before[name]
        return result

    patch.require(torch._C, "_swap_tensor_impl")
    patch.replace(module.nn.Module, "_apply", apply, reports=False)


def _is_fused_on_xla(group: dict[str, Any]) -> bool:
    return bool(group.get("fused")) and any(p.device.type == "xla" for p in group["params"])


def unfuse_optimizers(patch: Patch, _torch: Any) -> None:
    """XLA fuses the plain optimizer's operations by itself."""

    def unfuse(optimizer: Any, *_call: Any) -> None:
        for group in filter(_is_fused_on_xla, optimizer.param_groups):
            patch.report()
            group["fused"] = None
            for state in filter(None, map(optimizer.state.get, group["params"])):
                if "step" in state and not group.get("capturable"):
                    state["step"] = state["step"].cpu()  # it is read at every step

    from torch.optim.optimizer import register_optimizer_step_pre_hook

    register_optimizer_step_pre_hook(unfuse)
