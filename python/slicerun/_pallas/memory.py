"""A kernel's buffers and semaphores, as JAX's mutable arrays."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
from jax._src.state.indexing import Slice
from jax._src.state.types import TransformedRef

from . import older


class Unsupported(Exception):
    """Says what the kernel does that cannot be run."""


def garbage(shape: tuple[int, ...], dtype: Any) -> Any:
    """What memory holds before it is written: something that shows if it reaches a result."""
    if jnp.issubdtype(dtype, jnp.floating):
        return jnp.full(shape, jnp.nan, dtype)
    return jnp.full(shape, jnp.iinfo(dtype).min if jnp.issubdtype(dtype, jnp.integer) else 0, dtype)


def allocate(kind: Any) -> Any:
    if "sem" in str(kind.dtype):
        return older.new_ref(jnp.zeros(kind.shape, jnp.int32))
    return older.new_ref(garbage(kind.shape, kind.dtype))


def parts(ref: Any) -> tuple[Any, tuple[Any, ...]]:
    """The buffer behind a view, and the slices and reshapes that lead to the view."""
    if not isinstance(ref, TransformedRef):
        return ref, ()
    buffer, earlier = parts(ref.ref)
    return buffer, (*earlier, *ref.transforms)


def view(ref: Any, transforms: Any = ()) -> Any:
    buffer, earlier = parts(ref)
    return TransformedRef(buffer, (*earlier, *transforms)) if earlier or transforms else buffer


def bits_in(ref: Any) -> Any:
    """What a copy adds to its semaphores. The count may wrap, so only differences matter."""
    return jnp.int32(math.prod(ref.shape)) * older.bits_of(ref.dtype)


def _row(ref: Any, row: Any) -> Any:
    """One row of a view whose length is known only when the kernel runs."""
    buffer, (*earlier, last) = parts(ref)
    indices = list(last.indices)
    axis = [isinstance(index, Slice) and index.is_dynamic_size for index in indices].index(True)
    indices[axis] = Slice(indices[axis].start + row * indices[axis].stride, 1)
    return view(buffer, (*earlier, dataclasses.replace(last, indices=tuple(indices))))


def copy(source: Any, target: Any, adds: bool) -> None:
    lengths = [size for size in target.shape if not isinstance(size, int)]
    if lengths:
        jax.lax.fori_loop(
            0, lengths[0], lambda row, _: copy(_row(source, row), _row(target, row), adds), None
        )
    else:
        target[...] = target[...] + source[...] if adds else source[...]
