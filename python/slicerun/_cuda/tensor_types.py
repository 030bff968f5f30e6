"""torch.cuda.FloatTensor and its kin, with which older scripts make and move tensors."""

from __future__ import annotations

from typing import Any

import torch

from .._repairs.patch import Function, Patch


class _TensorType:
    is_cuda = True

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype

    def __call__(self, *arguments: Any, device: Any = None) -> torch.Tensor:
        if len(arguments) == 1 and not isinstance(arguments[0], (int, torch.Size)):
            return torch.as_tensor(arguments[0], dtype=self.dtype, device="tpu")
        return torch.empty(*arguments or [0], dtype=self.dtype, device="tpu")

    def __instancecheck__(self, value: Any) -> bool:
        is_on_tpu = isinstance(value, torch.Tensor) and value.device.type == "tpu"
        return is_on_tpu and value.dtype == self.dtype


_TYPES = {
    f"torch.cuda.{name}Tensor": _TensorType(getattr(torch, f"{name}Tensor").dtype)
    for name in (
        "Float",
        "Double",
        "Half",
        "BFloat16",
        "Long",
        "Int",
        "Short",
        "Char",
        "Byte",
        "Bool",
    )
}


def find(kind: Any) -> _TensorType | None:
    """`kind` is a type or its name."""
    if isinstance(kind, str):
        return _TYPES.get(kind)
    return kind if isinstance(kind, _TensorType) else None


def set_default(kind: Any) -> None:
    found = find(kind)
    torch.set_default_device("tpu" if found else None)
    if found:
        torch.set_default_dtype(found.dtype)
    else:
        torch.set_default_tensor_type(kind)


def map_conversion(patch: Patch) -> None:
    def convert(original: Function, self: Any, dtype: Any = None, *rest: Any, **named: Any) -> Any:
        found = find(dtype)
        return self.to("tpu", found.dtype) if found else original(self, dtype, *rest, **named)

    patch.replace(torch.Tensor, "type", convert)
