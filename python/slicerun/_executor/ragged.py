"""What one device receives in a ragged all-to-all, in NumPy."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .wire import Code, DeviceError

OPCODE = "ragged-all-to-all"

Array = NDArray[Any]


class Sent(NamedTuple):
    """The operands of every member of the group, stacked."""

    rows: Array
    input_offsets: Array
    sizes: Array
    output_offsets: Array


def _invalid(problem: str) -> DeviceError:
    return DeviceError(Code.INVALID_ARGUMENT, f"In ragged_all_to_all, {problem}.")


def _span(start: int, size: int, array: Array, name: str) -> slice:
    if not 0 <= start <= start + size <= len(array):
        raise _invalid(f"{size} rows from row {start} are outside the {name} of {len(array)} rows")
    return slice(start, start + size)


def receive(sent: Sent, member: int, output: Array, expected_sizes: Array) -> Array:
    """Each member sends the same number of slices to each, and `output` shows in the gaps."""
    members = len(sent.rows)
    starts, sizes, targets = (a.reshape(members, members, -1)[:, member] for a in sent[1:])
    if not np.array_equal(sizes.ravel(), expected_sizes):
        raise _invalid(
            f"member {member} of the group expects slices of {expected_sizes.tolist()} rows, but "
            f"is sent {sizes.ravel().tolist()}"
        )
    result = output.copy()
    for index in zip(*np.nonzero(sizes), strict=True):
        rows, size = sent.rows[index[0]], int(sizes[index])
        source = _span(int(starts[index]), size, rows, "operand")
        result[_span(int(targets[index]), size, result, "output")] = rows[source]
    return result
