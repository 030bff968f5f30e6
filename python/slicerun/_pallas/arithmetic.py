"""What only a TPU computes: its random numbers, stochastic rounding, and packed words."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from . import older


class Generator:
    """A core's random number generator. Equal seeds give equal bits, but not those of a TPU."""

    def __init__(self) -> None:
        self._state = older.new_ref(jnp.zeros(2, jnp.uint32))

    def seed(self, seeds: Any) -> None:
        key = jax.random.key(0, impl="threefry2x32")
        for seed in seeds:
            for word in jax.random.key_data(seed).ravel() if is_key(seed) else [seed]:
                key = jax.random.fold_in(key, jnp.uint32(word))
        self._state[...] = jax.random.key_data(key)

    def bits(self, shape: tuple[int, ...]) -> Any:
        key = jax.random.wrap_key_data(self._state[...], impl="threefry2x32")
        now, later = jax.random.split(key)
        self._state[...] = jax.random.key_data(later)
        return jax.random.bits(now, shape, jnp.uint32).view(jnp.int32)


def is_key(value: Any) -> bool:
    return bool(jnp.issubdtype(getattr(value, "dtype", int), jax.dtypes.prng_key))


def _word(dtype: Any) -> Any:
    return jnp.dtype(f"uint{older.bits_of(dtype)}")


def stochastic_round(x: Any, bits: Any, target_dtype: Any) -> Any:
    size = jnp.abs(x)
    # The barrier keeps XLA from dropping a rounding that is widened again.
    nearest = lax.optimization_barrier(size.astype(target_dtype).view(_word(target_dtype)))
    near = nearest.view(target_dtype).astype(x.dtype)
    far = jnp.where(near < size, nearest + 1, nearest - 1).view(target_dtype).astype(x.dtype)
    chance = (bits >> 8).astype(x.dtype) / 2**24
    rounded = jnp.where(chance < (size - near) / (far - near), far, near)
    return jnp.copysign(rounded, x).astype(target_dtype)


def pack(*parts: Any, packed_dtype: Any) -> Any:
    width, word = older.bits_of(packed_dtype), _word(parts[0].dtype)
    if jnp.issubdtype(packed_dtype, jnp.floating):
        parts = tuple(part.astype(packed_dtype).view(_word(packed_dtype)) for part in parts)
    packed = jnp.zeros(parts[0].shape, jnp.uint32)
    for index, part in enumerate(parts):
        packed |= (part.astype(jnp.uint32) & (2**width - 1)) << (index * width)
    return packed.astype(word)


def unpack(x: Any, index: int, packed_dtype: Any, unpacked_dtype: Any) -> Any:
    width = older.bits_of(packed_dtype)
    word = lax.bitcast_convert_type(x, _word(x.dtype)).astype(jnp.uint32)
    on_top = word << (32 - (index + 1) * width)
    if jnp.issubdtype(packed_dtype, jnp.signedinteger):
        on_top = on_top.view(jnp.int32)
    part = on_top >> (32 - width)
    if jnp.issubdtype(packed_dtype, jnp.floating):
        part = lax.bitcast_convert_type(part.astype(_word(packed_dtype)), packed_dtype)
    return part.astype(unpacked_dtype)
