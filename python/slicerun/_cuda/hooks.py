"""What rewritten code calls. torch.compile traces all of it, so it keeps to plain Python.

A process has one device, which TorchTPU calls tpu:0 and the script calls cuda:LOCAL_RANK.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import Any

from . import limits, sources
from .rewriting import KEYWORDS

# These are set once the script has imported torch, which may follow its settings.
torch: Any = None
facade: Any = None
own_devices: tuple[Any, ...] = ()  # with its index, and without

chosen_index: int | None = None  # by torch.cuda.set_device


def current_index() -> int:
    return int(os.environ.get("LOCAL_RANK", "0")) if chosen_index is None else chosen_index


def counterpart(name: str) -> Any:
    return facade.COUNTERPARTS[name]


def module_as_cuda(value: Any) -> Any:
    """For getattr(torch, device.type)."""
    return facade if torch and value is torch.cuda else value


def _is_own_device(value: Any) -> bool:
    """Many times as quick as reading its type."""
    return torch is not None and isinstance(value, torch.device) and value in own_devices


def is_cuda(value: Any) -> Any:
    is_tensor = torch is not None and isinstance(value, torch.Tensor)
    return _is_own_device(value.device) if is_tensor else value.is_cuda


def device_as_cuda(value: Any) -> Any:
    if not _is_own_device(value):
        return value
    return torch.device("cuda", None if value.index is None else current_index())


def text_as_cuda(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value == "tpu:0":
        return f"cuda:{current_index()}"
    if "tpu_dist" in value:
        return value.replace("tpu_dist", "nccl").replace("tpu:", "cuda:")
    return "cuda" if value == "tpu" else value


def _is_number(value: Any) -> bool:
    return type(value) is int and value >= 0


def device(value: Any) -> Any:
    if isinstance(value, str):
        return "tpu" if value == "cuda" else "tpu:0" if value.startswith("cuda:") else value
    if torch is None or _is_own_device(value):
        return value
    if isinstance(value, torch.device) and value.type in ("cuda", "tpu"):
        return own_devices[value.index is None]
    return own_devices[0] if _is_number(value) else value


def _is_for_library(callee: Any) -> bool:
    """The script's own functions get what it gave them, and may test a device's number."""
    if (torch is not None and torch.compiler.is_compiling()) or callee is None:
        return True
    if isinstance(callee, type) and not sources.is_library(callee.__module__):
        callee = callee.__init__  # type: ignore[misc]  # which it may have inherited
    home = getattr(callee, "__module__", None)
    return sources.is_library(home or type(getattr(callee, "__self__", None)).__module__)


def argument(callee: Any, keyword: str, value: Any) -> Any:
    """`callee` is None where it cannot be known, and torch then makes sense of a number itself."""
    mapped: Any
    if keyword in ("device_map", "map_location") and isinstance(value, dict):
        mapped = {device(source): device(target) for source, target in value.items()}
    elif keyword in ("device_ids", "devices") and isinstance(value, (list, tuple)):
        mapped = [0 if _is_number(each) else device(each) for each in value[:1]]
    else:
        mapped = value if _is_number(value) and callee is None else device(value)
    return mapped if mapped is value or _is_for_library(callee) else value


def arguments(callee: Any, values: Iterable[Any]) -> list[Any]:
    return [v if i else argument(callee, "device", v) for i, v in enumerate(values)]


def keywords(callee: Any, values: Any) -> Any:
    if not isinstance(values, dict) or not any(key in KEYWORDS for key in values):
        return values
    return {k: argument(callee, k, v) if k in KEYWORDS else v for k, v in values.items()}


ALL: tuple[Callable[..., Any], ...] = (
    counterpart,
    module_as_cuda,
    is_cuda,
    device_as_cuda,
    text_as_cuda,
    device,
    argument,
    arguments,
    keywords,
    limits.refuse_import,
)
