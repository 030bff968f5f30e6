"""Corrects what TorchTPU does otherwise than PyTorch's other devices."""

from __future__ import annotations

from typing import Any

import torch

from .patch import Function, Patch

_ABOVE_AUTOGRAD = "AutogradPrivateUse1"  # PyTorch differentiates what such a kernel calls

_kernels = torch.library.Library("aten", "IMPL")


def track_statistics(patch: Patch, _torch: Any) -> None:
    """A kernel, so that instance normalization and C++ get it too."""

    def batch_norm(input: Any, weight: Any, bias: Any, *rest: Any) -> Any:
        mean, variance, is_training, momentum, *_ = rest
        if is_training and mean is not None and variance is not None and input.numel():
            patch.report()
            rows = input.detach().to(mean.dtype).transpose(0, 1).flatten(1)
            # The backward pass of an earlier call must not see a change.
            mean.data.lerp_(rows.mean(1), momentum)
            variance.data.lerp_(rows.var(1), momentum)
            rest = None, None, *rest[2:]
        return torch._batch_norm_impl_index(input, weight, bias, *rest)[0]

    _kernels.impl("batch_norm", batch_norm, _ABOVE_AUTOGRAD)


def compose_celu(patch: Patch, _torch: Any) -> None:
    def celu(x: Any, alpha: float = 1) -> Any:
        patch.report()
        return torch.where(x > 0, x, alpha * torch.expm1(x.clamp(max=0) / alpha))

    _kernels.impl("celu", celu, _ABOVE_AUTOGRAD)
    _kernels.impl("celu_", lambda x, *rest: x.copy_(celu(x.clone(), *rest)), _ABOVE_AUTOGRAD)


def replay_dropout(patch: Patch, checkpoint: Any) -> None:
    """A device's random state is kept only if its module has this private flag."""

    def get_device_module(original: Function, device: str = "cuda") -> Any:
        module = original(device)
        if device == "tpu" and not hasattr(module, "_initialized"):
            patch.report()
            module._initialized = True
        return module

    patch.replace(checkpoint, "_get_device_module", get_device_module, reports=False)


def load_through_host(patch: Patch, safetensors: Any) -> None:
    def is_for_tpu(filename: Any, device: Any = "cpu", *_rest: Any, **_named: Any) -> bool:
        return str(device).partition(":")[0] == "tpu"

    def load_file(original: Function, filename: Any, device: Any, *rest: Any, **named: Any) -> Any:
        tensors = original(filename, "cpu", *rest, **named)
        return {name: tensor.to(device) for name, tensor in tensors.items()}

    patch.replace(safetensors, "load_file", load_file, only_if=is_for_tpu)


def attend_without_kernel(_patch: Patch, _torch_tpu: Any) -> None:
    """TorchTPU then takes the same attention in plain operations."""
    torch.backends.cuda.enable_flash_sdp(False)
