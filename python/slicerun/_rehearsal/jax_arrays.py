"""Fetches, saves and restores JAX's large arrays without their bytes."""

from __future__ import annotations

import dataclasses
import math
import mmap
import weakref
from typing import Any

import numpy

from .._repairs.patch import Function, Patch
from . import guard, reads

_MAP_NORESERVE = 0x4000


class _Blank(numpy.ndarray):
    """Zeros whose pages have never been touched. Pickle would make a copy of each, and keep it."""

    def __array_wrap__(self, array: Any, _context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else numpy.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.flags.writeable:  # a copy, which may have changed
            return numpy.asarray(self).__reduce_ex__(protocol)
        return numpy.zeros, (self.shape, self.dtype)


def _blank(shape: tuple[int, ...], dtype: Any) -> Any:
    size = math.prod(shape) * numpy.dtype(dtype).itemsize
    pages = mmap.mmap(-1, size, mmap.MAP_PRIVATE | _MAP_NORESERVE, mmap.PROT_READ)
    return _Blank(shape, dtype, pages)


def _shard_bytes(array: Any) -> int:
    return int(math.prod(array.sharding.shard_shape(array.shape)) * array.dtype.itemsize)


def _has_no_bytes(array: Any) -> bool:
    is_on_tpu = next(iter(array.sharding.device_set)).platform == "tpu"
    is_fetchable = array.is_fully_addressable or array.is_fully_replicated
    return is_on_tpu and is_fetchable and _shard_bytes(array) > guard.UNREAD_BYTES


def watch_reads(patch: Patch, jax: Any) -> None:
    module = jax._src.array
    stand_ins: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def fetch(original: Function, array: Any, /) -> Any:
        if not array.is_deleted() and _has_no_bytes(array):
            reads.skipped(_shard_bytes(array))
            return _blank(array.shape, array.dtype)
        start = reads.position()
        value = original(array)
        if id(value) in stand_ins or reads.has_stand_in_since(start):  # an array keeps its value
            stand_ins[id(value)] = value
            reads.found_stand_in()
        return value

    def is_blank(array: Any, *rest: Any, **named: Any) -> bool:
        return not rest and not named and not array.is_deleted() and _has_no_bytes(array)

    patch.replace(module.ArrayImpl, "_value", fetch)
    patch.replace(module.ArrayImpl, "__array__", lambda _, self: self._value, only_if=is_blank)
    patch.replace(module.ArrayImpl, "__bool__", reads.decide)
    patch.replace(module.ArrayImpl, "copy_to_host_async", lambda *_: None)  # reads would go unseen


def serve_orbax(patch: Patch, serialization: Any) -> None:
    """A stored array whose chunks are missing reads as zeros."""

    def save(original: Function, rslices_on_host: Any, *rest: Any, **named: Any) -> Any:
        slices = rslices_on_host
        if math.prod(slices.local_shape) * numpy.dtype(slices.dtype).itemsize > guard.LARGE_BYTES:
            slices = dataclasses.replace(slices, replica_slices=[])
        return original(slices, *rest, **named)

    async def read(original: Function, t: Any, **named: Any) -> Any:
        shape = tuple(named["new_shard_shape"])
        dtype = numpy.dtype(t.dtype.numpy_dtype if named["dtype"] is None else named["dtype"])
        if math.prod(shape) * dtype.itemsize <= guard.LARGE_BYTES:
            return await original(t, **named)
        guard.note("The large arrays of a checkpoint were not read.")
        return numpy.asarray(_blank(shape, dtype))

    patch.replace(serialization, "async_serialize_from_host", save)
    patch.replace(serialization, "_read_shard", read)


def allow_missing_chunks(patch: Patch, ocdbt: Any) -> None:
    async def accept(*_arguments: Any, **_keywords: Any) -> None:
        pass

    patch.replace(ocdbt, "_validate_params", accept)
