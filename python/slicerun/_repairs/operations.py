"""Corrects operations for which torch_xla computes something else than PyTorch's other devices.

These are kernels and not replaced functions, so that methods, TorchScript and C++ get them too.
"""

from __future__ import annotations

import functools
from typing import Any

import torch

from .patch import Function, Patch

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
_ABOVE_AUTOGRAD = "AutogradXLA"  # PyTorch differentiates what such a kernel calls

_kernels = torch.library.Library("aten", "IMPL")


def unbias_variance(patch: Patch, _torch: Any) -> None:
    """Instance normalization comes here too."""

    def batch_norm(input: Any, *rest: Any) -> Any:
        _weight, _bias, _mean, variance, is_training, momentum, *_ = rest
        if not is_training or variance is None:
            return torch._batch_norm_impl_index(input, *rest)[0]
        patch.report()
        variance = variance.data  # the backward pass must not see a change
        kept = variance * (1 - momentum)
        output = torch._batch_norm_impl_index(input, *rest)[0]
        variance.add_((variance - kept) / (input.numel() // input.size(1) - 1))
        return output

    _kernels.impl("batch_norm", batch_norm, _ABOVE_AUTOGRAD)


def compose_elu(patch: Patch, _torch: Any) -> None:
    """torch_xla's backward pass takes the input for the output."""

    def elu(x: Any, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
        patch.report()
        return scale * torch.where(x > 0, x, alpha * torch.expm1(x.clamp(max=0) * input_scale))

    def celu(x: Any, alpha: float = 1) -> Any:
        return elu(x, alpha, input_scale=1 / alpha)

    def selu(x: Any) -> Any:
        return elu(x, _SELU_ALPHA, _SELU_SCALE)

    def in_place(unit: Function, x: Any, *rest: Any) -> Any:
        return x.copy_(unit(x.clone(), *rest))

    for unit in elu, celu, selu:
        _kernels.impl(unit.__name__, unit, _ABOVE_AUTOGRAD)
        _kernels.impl(f"{unit.__name__}_", functools.partial(in_place, unit), _ABOVE_AUTOGRAD)


def reduce_all_dimensions(patch: Patch, _torch: Any) -> None:
    key = torch._C.DispatchKey.BackendSelect  # unlike autograd's, it is used in inference mode

    def reduce(operation: Any, keys: Any, x: Any, dim: Any = (), keepdim: bool = False) -> Any:
        if not dim and x.device.type == "xla":
            patch.report()
            dim = list(range(x.dim()))
        return operation.redispatch(keys.remove(key), x, dim, keepdim)

    for operation in torch.ops.aten.amax.default, torch.ops.aten.amin.default:
        _kernels.impl(operation, functools.partial(reduce, operation), key.name, with_keyset=True)


def autocast_attention(patch: Patch, _torch: Any) -> None:
    """Rotary embeddings widen the query and the key, but not the value."""
    operation = torch.ops.aten.scaled_dot_product_attention.default

    def narrow(value: Any) -> Any:
        is_wide = isinstance(value, torch.Tensor) and value.dtype == torch.float32
        return value.to(torch.get_autocast_dtype("xla")) if is_wide else value

    def attend(*arguments: Any, **keywords: Any) -> Any:
        patch.report()
        with torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(key)):
            return operation(*map(narrow, arguments), **keywords)

    key = torch._C._dispatch_key_parse("AutocastXLA")
    _kernels.impl(operation, attend, "AutocastXLA")


def fall_back_from_scan(patch: Patch, gru: Any) -> None:
    def is_beyond_scan(_layer: Any, input: Any, hx: Any = None) -> bool:
        return not isinstance(input, torch.Tensor) or input.device.type != "xla"

    def forward(_original: Function, layer: Any, input: Any, hx: Any = None) -> Any:
        return gru.GRU.__base__.forward(layer, input, hx)

    patch.replace(gru.GRU, "forward", forward, only_if=is_beyond_scan)


def reduce_into_views(patch: Patch, torch_xla: Any) -> None:
    """It replaces a tensor's data behind PyTorch's back, so a later view may be of the old."""

    def all_reduce(original: Function, kind: str, tensors: Any, *rest: Any) -> None:
        with torch.no_grad():
            sums = [tensor.clone() for tensor in tensors]
            original(kind, sums, *rest)
            for tensor, total in zip(tensors, sums):
                tensor.copy_(total)

    patch.replace(torch_xla._XLAC, "_xla_all_reduce_inplace", all_reduce)
