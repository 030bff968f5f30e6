"""How torch_xla's ranks exchange things. Each function is for all ranks to call.

Nothing is left pending: a rank that alone reads a result would else run a collective alone.
"""

from __future__ import annotations

import pickle
from collections.abc import Iterator, Sequence
from typing import Any

import torch
import torch_xla
from torch_xla import runtime
from torch_xla.core import xla_model

_BUCKET_BYTES = 512 << 20  # a broadcast needs room for a second copy of so much
_SMALLEST_PAYLOAD = 1024


def count() -> int:
    """Under SPMD the whole slice is one rank."""
    return 1 if runtime.is_spmd() else int(runtime.world_size())


def end_program() -> None:
    """Starts what has been traced on the device, and does not wait for it."""
    torch_xla.sync()


def _gather(row: Any) -> Any:
    rows = xla_model.all_gather(row[None].to(torch_xla.device()))
    end_program()
    return rows.cpu()


def gather_objects(own: Any) -> list[Any]:
    """Payloads are padded to a power of two, since each new size is a program to compile."""
    if count() == 1:
        return [own]
    end_program()
    payload = bytearray(pickle.dumps(own))
    sizes = _gather(torch.tensor([len(payload)], dtype=torch.int32)).flatten().tolist()
    payload += bytes(max(_SMALLEST_PAYLOAD, 1 << max(sizes).bit_length()) - len(payload))
    rows = _gather(torch.frombuffer(payload, dtype=torch.int32)).numpy()
    return [pickle.loads(row.tobytes()[:size]) for row, size in zip(rows, sizes)]


def broadcast_object(own: Any, source: int = 0) -> Any:
    return gather_objects(own if runtime.global_ordinal() == source else None)[source]


def trace_broadcast(tensors: Sequence[Any], source: int = 0) -> None:
    """In place, as part of the program being traced. A NaN on another rank does no harm."""
    if not tensors:
        return
    # As data and not as a constant, so that all ranks have one program.
    is_source = torch.tensor([runtime.global_ordinal() == source]).to(tensors[0].device)[0]
    with torch.no_grad():
        terms = [tensor.int() if tensor.dtype == torch.bool else tensor for tensor in tensors]
        terms = [torch.where(is_source, term, torch.zeros_like(term)) for term in terms]
        xla_model.all_reduce(xla_model.REDUCE_SUM, terms)
        for tensor, term in zip(tensors, terms):
            tensor.copy_(term)


def _buckets(tensors: Sequence[Any]) -> Iterator[list[Any]]:
    bucket, size = [], 0
    for tensor in tensors:
        bucket.append(tensor)
        size += tensor.numel() * tensor.element_size()
        if size >= _BUCKET_BYTES:
            yield bucket
            bucket, size = [], 0
    yield bucket


def broadcast(tensors: Sequence[Any], source: int = 0) -> None:
    if count() > 1:
        for bucket in _buckets(tensors):
            trace_broadcast(bucket, source)
            end_program()
