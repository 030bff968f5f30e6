"""Hollow tensors: ordinary ones on the CPU, all zeros, whose pages have never been touched.

They take no RAM until something writes to them, and the usual writers are told not to bother. Any
other operation gives the right result, and only costs what it would have cost anyway.
"""

from __future__ import annotations

import mmap
import os
import weakref
from collections.abc import Sequence
from typing import Any

import torch

from . import guard

_MAP_NORESERVE = 0x4000
_PLAIN = (torch.Tensor, torch.nn.Parameter)

_addresses: set[int] = set()
_weight_shapes: set[tuple[int, ...]] = set()


class _Weights:
    """The RAM that they would take."""

    live = 0
    peak = 0


def is_large(tensor: Any) -> bool:
    return (
        type(tensor) in _PLAIN
        and not torch.compiler.is_compiling()
        and tensor.layout == torch.strided
        and tensor.is_floating_point()
        and tensor.numel() * tensor.element_size() > guard.LARGE_BYTES
    )


def is_hollow(tensor: Any) -> bool:
    """Also for any view of one."""
    if type(tensor) not in _PLAIN or torch.compiler.is_compiling() or not tensor.is_cpu:
        return False
    try:
        return tensor.untyped_storage().data_ptr() in _addresses
    except (RuntimeError, NotImplementedError):  # it has no storage
        return False


def has_no_bytes(tensor: Any) -> bool:
    return is_large(tensor) and (tensor.device.type in ("xla", "tpu") or is_hollow(tensor))


def is_like_a_weight(tensor: Any) -> bool:
    return is_large(tensor) and tuple(tensor.shape) in _weight_shapes


def _processes_on_host() -> int:
    return int(os.environ.get("PJRT_LOCAL_PROCESS_COUNT", os.environ.get("LOCAL_WORLD_SIZE", "1")))


def _forget(address: int, counted: int) -> None:
    _addresses.discard(address)
    _Weights.live -= counted


def make(shape: Sequence[int], dtype: torch.dtype, is_weight: bool = False) -> Any:
    size = torch.Size(shape).numel() * dtype.itemsize
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE)
    tensor = torch.frombuffer(pages, dtype=dtype).view(shape).detach()
    _addresses.add(tensor.data_ptr())
    weakref.finalize(pages, _forget, tensor.data_ptr(), size if is_weight else 0)
    if is_weight:
        _weight_shapes.add(tuple(shape))
        _Weights.live += size
        if _Weights.live > _Weights.peak:
            _Weights.peak = _Weights.live
            guard.append("weights", str(_Weights.peak * _processes_on_host()))
    return tensor
