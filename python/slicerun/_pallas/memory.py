"""A kernel's buffers and semaphores, as JAX's mutable arrays."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.pallas import primitives
from jax._src.state import utils
from jax._src.state.indexing import NDIndexer, Slice
from jax._src.state.types import TransformedRef

from . import older

# Views that only tell the compiler something.
_HINTS = ("AccessAssumptionTransform", "MemorySpaceCastTransform")


class Unsupported(Exception):
    """Says what the kernel does that cannot be run."""


def stored_type(dtype: Any) -> Any:
    """A semaphore is a count."""
    return jnp.dtype(jnp.int32) if "sem" in str(dtype) else dtype


def garbage(shape: tuple[int, ...], dtype: Any) -> Any:
    """What memory holds before it is written: something that shows if it reaches a result."""
    if "sem" in str(dtype) or jnp.issubdtype(dtype, jax.dtypes.prng_key):
        return jax.lax.full(shape, 0, stored_type(dtype))
    if jnp.issubdtype(dtype, jnp.floating):
        return jnp.full(shape, jnp.nan, dtype)
    return jnp.full(shape, jnp.iinfo(dtype).min if jnp.issubdtype(dtype, jnp.integer) else 1, dtype)


def allocate(kind: Any) -> Any:
    return older.new_ref(garbage(kind.shape, kind.dtype))


def _is_choice(ref: Any) -> bool:
    return isinstance(ref, TransformedRef) and isinstance(ref.ref, Sequence)


def parts(ref: Any) -> tuple[Any, tuple[Any, ...]]:
    """The buffer behind a view, and the slices and reshapes that lead to the view."""
    if not isinstance(ref, TransformedRef) or _is_choice(ref):
        return ref, ()
    buffer, earlier = parts(ref.ref)
    return buffer, (*earlier, *ref.transforms)


def view(ref: Any, transforms: Any = ()) -> Any:
    buffer, earlier = parts(ref)
    kept = tuple(each for each in (*earlier, *transforms) if type(each).__name__ not in _HINTS)
    return TransformedRef(buffer, kept) if kept else buffer


def with_chosen(action: Callable[..., None], *refs: Any) -> None:
    """Calls `action` with views of `refs`, once each `select_ref` among them has been decided."""
    for number, (buffer, transforms) in enumerate(map(parts, refs)):
        if _is_choice(buffer):
            before, after = refs[:number], refs[number + 1 :]
            branches = [
                functools.partial(with_chosen, action, *before, view(option, transforms), *after)
                for option in buffer.ref
            ]
            jax.lax.switch(buffer.transforms[0].idx, branches)
            return
    action(*map(view, refs))


def _recast(ref: Any) -> tuple[Any, Any, Callable[[], Any]] | None:
    """JAX reads and writes only through slices, so a view of another kind goes through a copy.

    Returns the slice that was copied, `ref` as a view of the copy, and the way back.
    """
    buffer, transforms = parts(ref)
    others = [n for n, each in enumerate(transforms) if not isinstance(each, NDIndexer)]
    if not others:
        return None
    change, rest = transforms[others[0]], transforms[others[0] + 1 :]
    origin = view(buffer, transforms[: others[0]])
    value, kind = origin[...], type(change).__name__
    if "Reshape" in kind:
        other = older.new_ref(value.reshape(change.shape))
        return origin, view(other, rest), lambda: other[...].reshape(value.shape)
    if "Bitcast" in kind:
        other = older.new_ref(_bitcast(value, change.dtype))
        return origin, view(other, rest), lambda: _bitcast(other[...], value.dtype)
    if "Transpose" in kind:
        other = older.new_ref(value.transpose(change.permutation))
        back = np.argsort(change.permutation).tolist()
        return origin, view(other, rest), lambda: other[...].transpose(back)
    raise Unsupported(f"it views a buffer through {kind}")


def _bitcast(value: Any, dtype: Any) -> Any:
    return utils.bitcast(value, dtype) if value.ndim > 1 else value.view(dtype)


def read(ref: Any) -> Any:
    recast = _recast(ref)
    return read(recast[1]) if recast else ref[...]


def write(ref: Any, value: Any, mask: Any = None) -> None:
    if recast := _recast(ref):
        origin, inner, restored = recast
        write(inner, value, mask)
        origin[...] = restored()
    elif mask is None:
        ref[...] = value
    else:
        primitives.store(ref, None, value, mask=mask)


def bits_in(ref: Any) -> Any:
    """What a copy adds to its semaphores. The count may wrap, so only differences matter."""
    is_key = jnp.issubdtype(ref.dtype, jax.dtypes.prng_key)
    width = 8 * ref.dtype.itemsize if is_key else older.bits_of(ref.dtype)
    return jnp.int32(math.prod(ref.shape)) * width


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
        write(target, read(target) + read(source) if adds else read(source))
