"""Gives Accelerate the loaders that it has on other devices.

On XLA it wraps them in torch_xla's, which reads ahead in a thread. The loader then reports its end
several batches early, and both gather_for_metrics and gradient accumulation go by that report.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import sys
from collections.abc import Iterator
from typing import Any

from .collectives import is_on_xla
from .patch import Function, Patch


def _is_ours() -> bool:
    """A script that uses SPMD by itself may count on torch_xla's loader, to shard its batches."""
    from torch_xla import runtime

    from . import installer

    return is_on_xla() and (not runtime.is_spmd() or "shard" in installer.enabled)


class _TypesWithoutXla:
    """Stands in for DistributedType, and so turns off each of a module's branches for XLA."""

    def __init__(self, types: Any) -> None:
        self._types = types

    def __getattr__(self, name: str) -> Any:
        return None if name == "XLA" and _is_ours() else getattr(self._types, name)


def _with_a_program_for_each(batches: Iterator[Any]) -> Iterator[Any]:
    """The device works on one step while the host reads the next batch."""
    from . import ranks

    ranks.end_program()
    for batch in batches:
        yield batch
        ranks.end_program()


def _read_steps(module: Any, loader: Any) -> Iterator[Any]:
    """The batch of all ranks together, for each step."""
    count = 1 if loader.split_batches else loader.state.num_processes
    batches = iter(loader.base_dataloader)
    while True:
        loader._update_state_dict()
        some = list(itertools.islice(batches, count))
        if not some or (len(some) < count and loader._drop_last):
            return
        try:
            whole = module.concatenate(some, dim=0) if count > 1 else some[0]
        except RuntimeError as error:
            error.args = (
                f"{error}; to use batches of different sizes, set dispatch_batches=False",
            )
            raise
        yield whole


def _fingerprint(module: Any, batch: Any) -> bytes:
    import torch

    digest = hashlib.sha256()
    sys.modules[module.concatenate.__module__].recursively_apply(
        lambda tensor: digest.update(tensor.detach().cpu().flatten().view(torch.uint8).numpy()),
        batch,
    )
    return digest.digest()


def _first_ranks_steps(module: Any, loader: Any) -> Iterator[Any]:
    """Sending each batch would make every step wait for the device, so ranks that start with the
    same batch as the first rank go on reading for themselves."""
    from . import ranks

    steps = _read_steps(module, loader)
    is_first, head = loader.state.process_index == 0, None
    with contextlib.nullcontext() if is_first else contextlib.suppress(Exception):
        head = next(steps, None)  # only the first rank needs to have the data
    do_agree = len(set(ranks.gather_objects(_fingerprint(module, head)))) == 1
    while (head := head if do_agree else ranks.broadcast_object(head)) is not None:
        yield head
        head = next(steps, None) if do_agree or is_first else None


def _dispatch(module: Any, loader: Any) -> Iterator[Any]:
    """Each rank takes its part of a step's batch. The last is filled up from the first."""
    rank, count = loader.state.process_index, loader.state.num_processes
    cut = functools.partial(loader.slice_fn, process_index=rank, num_processes=count)
    loader.begin()
    loader.set_epoch(loader.iteration)
    steps = _first_ranks_steps(module, loader)
    first = following = next(steps, None)
    for index in itertools.count():
        if following is None:
            break
        whole, following = following, next(steps, None)
        samples = module.find_batch_size(whole)
        size = samples // count
        if following is None:
            loader.end_of_dataloader, loader.remainder = True, samples
            loader._update_state_dict()
            if samples % count and not loader._drop_last:
                whole = module.concatenate([whole, cut(first, slice(0, count))], dim=0)
                size += 1
        if index >= loader.skip_batches:
            own = cut(whole, slice(rank * size, (rank + 1) * size))
            yield module.send_to_device(own, loader.state.device)
    loader.iteration += 1
    loader.end()


def _prepare(
    original: Function,
    accelerator: Any,
    data_loader: Any,
    device_placement: Any = None,
    *rest: Any,
    **named: Any,
) -> Any:
    if device_placement is None:
        device_placement = accelerator.device_placement
    return original(accelerator, data_loader, device_placement, *rest, **named)


def install(patch: Patch, accelerator: Any) -> None:
    module = sys.modules["accelerate.data_loader"]

    def is_ours(*_arguments: Any, **_keywords: Any) -> bool:
        return _is_ours()

    def iterate(original: Function, loader: Any) -> Iterator[Any]:
        return _with_a_program_for_each(original(loader))

    def dispatch(_original: Function, loader: Any) -> Iterator[Any]:
        return _with_a_program_for_each(_dispatch(module, loader))

    patch.require(module, "DistributedType", "concatenate", "find_batch_size", "send_to_device")
    patch.require(module.DataLoaderDispatcher, "_update_state_dict", "begin", "end")
    patch.set(module, "DistributedType", _TypesWithoutXla(module.DistributedType))
    patch.replace(module.DataLoaderShard, "__iter__", iterate, only_if=is_ours)
    patch.replace(module.DataLoaderDispatcher, "__iter__", dispatch, only_if=is_ours)
    patch.replace(accelerator.Accelerator, "prepare_data_loader", _prepare, only_if=is_ours)
