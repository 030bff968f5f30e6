"""Portable versions of the operations that only the TPU's compiler knows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray

from . import private

# Takes the shape of the first result and the backend config, and gives a function to trace.
Substitute = Callable[[tuple[int, ...], str], Callable[..., Any]]


def _resize_weights(is_bilinear: bool, config: str, source: int, target: int) -> NDArray[Any]:
    """The matrix that resizes one axis. The config's two digits are TensorFlow's two flags."""
    align_corners, half_pixel = (digit == "1" for digit in config.strip('"'))
    scale = (source - 1) / (target - 1) if align_corners and target > 1 else source / target
    positions = (np.arange(target) + 0.5 * half_pixel) * scale
    if is_bilinear:
        centres = np.clip(positions - 0.5 * half_pixel, 0, source - 1)
        return np.asarray(np.maximum(0, 1 - np.abs(centres[:, None] - np.arange(source))))
    nearest = np.minimum(np.floor(positions + 0.5 * align_corners), source - 1)
    return np.asarray(nearest[:, None] == np.arange(source))


def _resize(is_bilinear: bool, is_gradient: bool) -> Substitute:
    def substitute(result: tuple[int, ...], config: str) -> Callable[..., Any]:
        def weights(images: jax.Array, axis: int) -> jax.Array:
            sizes = images.shape[axis], result[axis]
            if is_gradient:
                return jnp.asarray(_resize_weights(is_bilinear, config, *sizes[::-1]).T, "float32")
            return jnp.asarray(_resize_weights(is_bilinear, config, *sizes), "float32")

        def resize(images: jax.Array) -> jax.Array:
            resized = jnp.einsum("nhwc,yh,xw->nyxc", images, weights(images, 1), weights(images, 2))
            return resized.astype(images.dtype)

        return resize

    return substitute


def _lu(_result: tuple[int, ...], _config: str) -> Callable[..., Any]:
    return private.lu_decomposition


SUBSTITUTES: dict[str, Substitute] = {
    "LuDecomposition": _lu,
    "ResizeNearest": _resize(is_bilinear=False, is_gradient=False),
    "ResizeNearestGrad": _resize(is_bilinear=False, is_gradient=True),
    "ResizeBilinear": _resize(is_bilinear=True, is_gradient=False),
    "ResizeBilinearGrad": _resize(is_bilinear=True, is_gradient=True),
}
