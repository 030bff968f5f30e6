"""Between a whole tensor in a host's memory, and the shares of it on the devices."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Tuple

import torch
from torch.distributed.tensor import DTensor

from . import meetings

_Address = Tuple[int, int]  # of a tensor on every rank: its owner's number, and its place there

_numbers = itertools.count()
# A rank may be asked for its shares after it has let go of their model or optimizer.
_owners: dict[int, tuple[weakref.ref[Any], Callable[[], Iterable[Any]]]] = {}
_fetched: list[Any] = []
_is_unread = False


def _held(owner: int) -> list[Any]:
    return [tensor for tensor in _owners[owner][1]() if isinstance(tensor, DTensor)]


def _identity(tensor: Any) -> tuple[Any, ...]:
    """It is kept by detach()."""
    return tensor._local_tensor.untyped_storage()._cdata, tensor.shape, tensor.placements


def _addresses() -> dict[tuple[Any, ...], _Address]:
    return {
        _identity(tensor): (owner, place)
        for owner in _owners
        for place, tensor in enumerate(_held(owner))
    }


def _part(whole: Any, dimension: int, rank: int) -> Any:
    """As DTensor cuts: the last ranks get less, or nothing."""
    length = whole.size(dimension)
    most = -(-length // meetings.size())
    start = min(rank * most, length)
    return whole.narrow(dimension, start, min(most, length - start))


def _blank(tensor: Any) -> Any:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="cpu")


def _collect(tensor: Any, asker: int) -> Any:
    [placement] = tensor.placements
    own = tensor._local_tensor.detach().cpu()
    if asker != meetings.rank():
        meetings.send(own, asker)
        return None
    whole = _blank(tensor)
    for rank in range(meetings.size()):
        part = _part(whole, placement.dim, rank)
        part.copy_(own if rank == asker else meetings.receive(_blank(part), rank))
    return whole


def _answer(asker: int, addresses: list[_Address]) -> None:
    held = {owner: _held(owner) for owner in _owners}
    for owner, place in addresses:
        whole = _collect(held[owner][place], asker)
        if asker == meetings.rank():
            _fetched.append(whole)


def release_abandoned() -> None:
    """Frees the shares that no rank can ask for any more. All ranks must call it."""
    if not _owners:
        return
    meetings.meet(meetings.CHANGE)
    rows = meetings.exchange(*(owner() is None for owner, _ in _owners.values()))
    for number, is_abandoned in zip(list(_owners), map(all, zip(*rows))):
        if is_abandoned:
            del _owners[number]


def offer(owner: Any, tensors: Callable[[], Iterable[Any]]) -> None:
    """All ranks must call it, in the same order. `tensors` must not refer to `owner`."""
    if not meetings.has_begun():
        meetings.begin(_answer)
    _owners[next(_numbers)] = weakref.ref(owner), tensors


@contextlib.contextmanager
def unread(is_unread: bool = True) -> Iterator[None]:
    """For a rank that needs only names, shapes and ties. Untouched memory costs nothing."""
    global _is_unread  # noqa: PLW0603
    before, _is_unread = _is_unread, is_unread
    try:
        yield
    finally:
        _is_unread = before


def _on_host(value: Any) -> Any:
    return value.cpu() if type(value) is torch.Tensor else value


def fetch(values: Sequence[Any]) -> list[Any]:
    """Brings the tensors among them to the host, offered ones whole. A rank may do so alone."""
    addresses = _addresses()
    found = [addresses.get(_identity(v)) if isinstance(v, DTensor) else None for v in values]
    wanted = {address: value for address, value in zip(found, values) if address}
    if _is_unread:
        _fetched.extend(map(_blank, wanted.values()))
    elif wanted:
        meetings.ask(list(wanted))
    wholes = dict(zip(wanted, _fetched))
    _fetched.clear()
    return [wholes[address] if address else _on_host(v) for address, v in zip(found, values)]


def cut_like(weight: Any, whole: Any) -> Any:
    """Only this rank's share goes to its device. What is of another shape is left as it is."""
    is_plain = isinstance(whole, torch.Tensor) and not isinstance(whole, DTensor)
    if not (is_plain and isinstance(weight, DTensor) and whole.shape == weight.shape):
        return whole
    [placement] = weight.placements
    if not placement.is_shard():
        return whole
    own = _part(whole.detach(), placement.dim, meetings.rank()).to(weight.device, copy=True)
    return DTensor.from_local(
        own, weight.device_mesh, weight.placements, shape=weight.shape, stride=weight.stride()
    )
