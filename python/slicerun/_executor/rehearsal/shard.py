"""What a device holds in a rehearsal."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import bounded
from ..hlo import ArrayShape


class Shard(NamedTuple):
    """It never changes, so copies and donations share it."""

    shape: ArrayShape
    value: NDArray[Any] | None = None  # None for a stand-in
    whole: NDArray[Any] | None = None  # what a program cut `value` from
    guess: float | None = None  # a stand-in's elements, where a check of them needs a certain one

    def stand_in(self) -> NDArray[Any]:
        """One can be logged, divided by, exponentiated and used as an index."""
        fill = 1 if self.guess is None else self.guess
        array = np.full(self.shape.sizes, fill, self.shape.element.dtype)
        return bounded.packed(array) if self.shape.dynamic_axes else array

    def number(self) -> float | None:
        if self.value is None:
            return self.guess
        return float(self.value.real.item()) if self.value.size == 1 else None
