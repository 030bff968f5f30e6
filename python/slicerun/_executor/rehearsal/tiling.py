"""Goes between a small array's whole value and its shards."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import private
from .shard import Shard

_grid = functools.lru_cache(maxsize=256)(private.tiles)


class Tiling:
    """A device is known by its position among the program's devices."""

    def __init__(self, sharding: bytes, whole: Sequence[int], part: Sequence[int]) -> None:
        self._sharding = sharding
        self._whole = tuple(whole)
        self._part = tuple(part)

    def _tile(self, position: int) -> tuple[int, ...]:
        grid = _grid(self._sharding)
        return tuple(np.argwhere(grid == position % grid.size)[0, : len(self._whole)].tolist())

    def cut(self, whole: NDArray[Any], position: int) -> NDArray[Any]:
        if self._whole == self._part:
            return whole
        spans = (slice(at * n, (at + 1) * n) for at, n in zip(self._tile(position), self._part))
        found = whole[tuple(spans)]
        part = np.zeros(self._part, whole.dtype)  # torch_xla's last tiles may overhang
        part[tuple(map(slice, found.shape))] = found
        return part

    def join(self, shards: Mapping[int, Shard]) -> NDArray[Any]:
        """All must be true."""
        parts = {at: np.asarray(shard.value) for at, shard in shards.items()}
        if self._whole == self._part:
            return parts[min(parts)]
        whole = shards[min(shards)].whole
        # A framework can put an array together from the shards of others.
        if (
            whole is not None
            and whole.shape == self._whole
            and all(
                shards[at].whole is whole and self.cut(whole, at).tobytes() == part.tobytes()
                for at, part in parts.items()
            )
        ):
            return whole
        return self._repeat({self._tile(at): part for at, part in parts.items()})

    def _repeat(self, tiles: Mapping[tuple[int, ...], NDArray[Any]]) -> NDArray[Any]:
        """Phantom hosts are taken to hold what this one does."""
        known = [sorted(set(indices)) for indices in zip(*tiles)]
        first = next(iter(tiles.values()))
        block = np.tile(first, [len(indices) for indices in known])
        for tile, part in tiles.items():
            starts = (indices.index(at) * n for indices, at, n in zip(known, tile, self._part))
            block[tuple(slice(start, start + n) for start, n in zip(starts, self._part))] = part
        for axis, (indices, length, n) in enumerate(zip(known, self._whole, self._part)):
            sources = np.arange(_grid(self._sharding).shape[axis]) % len(indices)
            sources[indices] = range(len(indices))
            block = block.take((sources[:, None] * n + np.arange(n)).ravel()[:length], axis)
        return block
