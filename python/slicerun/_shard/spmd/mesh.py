"""All devices in one row, and how a tensor is cut along it."""

from __future__ import annotations

import functools
from typing import Any

import torch_xla
from torch_xla import runtime
from torch_xla.distributed import spmd

_AXIS = "fsdp"  # FSDPv2 looks for this name


@functools.lru_cache(maxsize=None)
def mesh() -> Any:
    return spmd.Mesh(list(range(size())), (size(),), (_AXIS,))


def size() -> int:
    return int(runtime.global_runtime_device_count())


def _partition(tensor: Any, dimension: int | None) -> tuple[str | None, ...]:
    return tuple(_AXIS if each == dimension else None for each in range(tensor.dim()))


def _mark(tensor: Any, dimension: int | None) -> Any:
    is_ours = tensor.device.type == "xla" and tensor.dim() > 0
    if is_ours and not torch_xla._XLAC._get_xla_sharding_spec(tensor):
        spmd.mark_sharding(tensor, mesh(), _partition(tensor, dimension))
    return tensor


def cut_like_weights(tensor: Any) -> Any:
    """Along the longest side, as FSDPv2 would, unless only a shorter one divides evenly."""

    def merit(dimension: int) -> tuple[bool, int]:
        return tensor.size(dimension) % size() == 0, tensor.size(dimension)

    long_enough = [each for each in range(tensor.dim()) if tensor.size(each) >= size()]
    return _mark(tensor, max(long_enough, key=merit, default=None))


def cut_by_sample(tensor: Any) -> Any:
    """A batch that does not divide stays whole: torch_xla loses track of empty shards."""
    return _mark(tensor, 0 if tensor.dim() > 0 and len(tensor) % size() == 0 else None)


def keep_whole(tensor: Any) -> Any:
    return _mark(tensor, None)


class BySample:
    """An `input_sharding` for tensors of any rank; torch_xla's own serves only one."""

    minibatch = False

    def xla_spec(self, tensor: Any) -> Any:
        if tensor.dim() == 0 or len(tensor) % size():
            return None
        return spmd.ShardingSpec(mesh(), _partition(tensor, 0)).xla_spec(tensor)
