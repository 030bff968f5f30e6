"""Gives PyTorch's large parameters no bytes: as they are made, initialized, cast and moved."""

from __future__ import annotations

import functools
import sys
import weakref
from typing import Any

import torch

from .._repairs.patch import Function, Patch
from . import guard, hollow, reads

_WRITERS = (
    "add_", "bernoulli_", "clamp_", "clip_", "copy_", "div_", "erfinv_", "fill_", "lerp_", "mul_",
    "normal_", "sub_", "uniform_", "zero_", "__iadd__", "__imul__", "__isub__", "__itruediv__",
)  # fmt: skip
_INITIALIZERS = ("trunc_normal_", "orthogonal_", "sparse_", "eye_", "dirac_")
_CASTS = {"float": torch.float32, "half": torch.float16, "bfloat16": torch.bfloat16}


def _is_tracked(tensor: Any) -> bool:
    return bool(tensor.requires_grad and torch.is_grad_enabled())


def _is_free_to_skip(tensor: Any, *operands: Any, **_named: Any) -> bool:
    tensors = [each for each in (tensor, *operands) if isinstance(each, torch.Tensor)]
    return hollow.is_hollow(tensor) and not any(map(_is_tracked, tensors))


def _is_hollow(tensor: Any, *_rest: Any, **_named: Any) -> bool:
    return hollow.is_large(tensor) and hollow.is_hollow(tensor)


def _skip(_original: Function, tensor: Any, /, *_rest: Any, **_named: Any) -> Any:
    return tensor


def _is_loaded_in_vain(tensor: Any, other: Any = None, *_rest: Any, **_named: Any) -> bool:
    """A hollow source would be read page by page, and sent."""
    return _is_hollow(other) and hollow.has_no_bytes(tensor) and not _is_tracked(tensor)


def _is_pending(tensor: Any) -> bool:
    """Reading such a one runs a program, which the rehearsal must see."""
    if tensor.device.type != "xla":
        return False
    return bool(sys.modules["torch_xla"]._XLAC._check_tensor_need_materialization([tensor])[0])


def _stays_unread(tensor: Any) -> bool:
    return tensor.numel() * tensor.element_size() > guard.UNREAD_BYTES and not _is_pending(tensor)


def _to(original: Function, tensor: Any, /, *arguments: Any, **keywords: Any) -> Any:
    if not hollow.has_no_bytes(tensor) or _is_tracked(tensor):
        return original(tensor, *arguments, **keywords)
    named = {name: value for name, value in keywords.items() if name != "copy"}
    device, dtype, *_ = torch._C._nn._parse_to(*arguments, **named)
    device, dtype = device or tensor.device, dtype or tensor.dtype
    is_new = dtype != tensor.dtype or keywords.get("copy")
    if device.type == "cpu" and (is_new if tensor.is_cpu else _stays_unread(tensor)):
        if not tensor.is_cpu:
            reads.found_stand_in()
        return hollow.make(tensor.shape, dtype, is_weight=tensor.is_cpu)
    if tensor.is_cpu and device.type in ("xla", "tpu"):
        return torch.zeros(tensor.shape, dtype=dtype, device=device)
    return original(tensor, *arguments, **keywords)


def _as_to(target: Any, _original: Function, tensor: Any, /, *_rest: Any, **_named: Any) -> Any:
    return tensor.to(target)


def _may_be_hollow_after(tensor: Any, *_rest: Any, **_named: Any) -> bool:
    return hollow.has_no_bytes(tensor) and not _is_tracked(tensor)


def _clone(original: Function, tensor: Any, /, **named: Any) -> Any:
    return original(tensor, **named) if _is_tracked(tensor) else tensor.to(tensor.dtype, copy=True)


def _new_parameter(
    original: Function, cls: Any, data: Any = None, requires_grad: bool = True
) -> Any:
    if hollow.is_large(data) and data.is_cpu and not hollow.is_hollow(data):
        data = hollow.make(data.shape, data.dtype, is_weight=True)
    return original(cls, data, requires_grad)


def leave_hollow(patch: Patch, _torch: Any) -> None:
    tensor = torch.Tensor
    patch.replace(torch.nn.Parameter, "__new__", _new_parameter)
    for name in _WRITERS:
        patch.replace(tensor, name, _skip, only_if=_is_free_to_skip)
    for name in _INITIALIZERS:
        patch.replace(torch.nn.init, name, _skip, only_if=_is_hollow)
    patch.replace(tensor, "copy_", _skip, only_if=_is_loaded_in_vain)
    patch.replace(tensor, "clone", _clone, only_if=_is_hollow)
    patch.replace(tensor, "to", _to)
    for name, target in {**_CASTS, "cpu": "cpu"}.items():
        replacement = functools.partial(_as_to, target)
        patch.replace(tensor, name, replacement, only_if=_may_be_hollow_after)


def serve_torch_xla(patch: Patch, torch_xla: Any) -> None:
    """Hollow weights arrive as zeros that are yet to be computed. That must wait until they have
    been sharded, and must not become part of the first step."""

    def send(_module: Any, _inputs: Any) -> None:
        hooks.pop().remove()
        weights = [w for m in moved for w in m.parameters(recurse=False) if hollow.is_large(w)]
        moved.clear()
        torch_xla._XLAC._xla_sync_multi(list(filter(_is_pending, weights)), [], wait=False)

    def apply(original: Function, module: Any, /, *rest: Any, **named: Any) -> Any:
        if any(map(_is_hollow, module.parameters(recurse=False))):
            moved.add(module)
            if not hooks:
                hooks.append(torch.nn.modules.module.register_module_forward_pre_hook(send))
        return original(module, *rest, **named)

    def fetch(original: Function, tensors: Any) -> Any:
        small = iter(original([each for each in tensors if not hollow.is_large(each)]))
        return [
            hollow.make(each.shape, each.dtype) if hollow.is_large(each) else next(small)
            for each in tensors
        ]

    def send_all(
        original: Function, tensors: Any, devices: Any, /, *rest: Any, **named: Any
    ) -> Any:
        if any(map(_is_hollow, tensors)) and not any([*rest, *named.values()]):
            return [each.detach().to(device) for each, device in zip(tensors, devices)]
        return original(tensors, devices, *rest, **named)

    moved: weakref.WeakSet[Any] = weakref.WeakSet()
    hooks: list[Any] = []
    patch.replace(torch.nn.Module, "_apply", apply)
    patch.replace(torch_xla._XLAC, "_xla_get_cpu_tensors", fetch)
    patch.replace(torch_xla._XLAC, "_xla_tensors_from_aten", send_all)
