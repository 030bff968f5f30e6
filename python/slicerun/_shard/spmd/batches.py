"""Turns a loader of one device's batches into a loader of the whole slice's."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils.data import BatchSampler


class _Joined(BatchSampler):  # type: ignore[misc]
    """Each batch holds the samples that `count` ranks would have had in one step."""

    def __init__(self, batch_sampler: Any, count: int) -> None:
        self.batch_sampler = batch_sampler
        self.batch_size = (getattr(batch_sampler, "batch_size", None) or 1) * count
        self.sampler = getattr(batch_sampler, "sampler", None)
        self.drop_last = getattr(batch_sampler, "drop_last", False)
        self._count = count

    def set_epoch(self, epoch: int) -> None:
        if hasattr(self.batch_sampler, "set_epoch"):
            self.batch_sampler.set_epoch(epoch)

    def __len__(self) -> int:
        whole, rest = divmod(len(self.batch_sampler), self._count)
        return whole + bool(rest and not self.drop_last)

    def __iter__(self) -> Iterator[list[int]]:
        batches = iter(self.batch_sampler)
        while some := list(itertools.islice(batches, self._count)):
            if len(some) == self._count or not self.drop_last:
                yield [index for batch in some for index in batch]


def _widen_sampler(sampler: Any, count: int) -> Any:
    if type(sampler) is BatchSampler:
        return BatchSampler(sampler.sampler, sampler.batch_size * count, sampler.drop_last)
    return _Joined(sampler, count)


def widen(loader: Any, count: int) -> Any:
    """A loader with no batch size and no batch sampler yields ready batches, and is left alone."""
    wide = copy.copy(loader)
    fields = vars(wide)  # a DataLoader refuses to have these set
    if isinstance(loader.sampler, BatchSampler):
        fields["sampler"] = _widen_sampler(loader.sampler, count)
    elif loader.batch_sampler is not None:
        fields["batch_sampler"] = _widen_sampler(loader.batch_sampler, count)
        fields["batch_size"] = loader.batch_size and loader.batch_size * count
    return wide


def shuffle_as_ranks_do(loader: Any) -> None:
    """For several ranks, Accelerate gives a sampler its own generator, seeded in this way."""
    batch_sampler = (
        loader.sampler if isinstance(loader.sampler, BatchSampler) else loader.batch_sampler
    )
    sampler: Any = getattr(batch_sampler, "sampler", None)
    if getattr(sampler, "generator", False) is None:
        seed = int(torch.empty((), dtype=torch.int64).random_())
        sampler.generator = torch.Generator().manual_seed(seed)
