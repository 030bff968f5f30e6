"""Writes what train.c reads into the current folder. Nothing after this needs Python."""

from collections.abc import Callable
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from safetensors.numpy import save_file
from sklearn.datasets import load_digits

BATCH, PIXELS, HIDDEN, CLASSES = 16, 64, 128, 10  # the batch is that of one device


def logits(weights: list[jax.Array], images: jax.Array) -> jax.Array:
    w1, b1, w2, b2 = weights
    return jax.nn.relu(images @ w1 + b1) @ w2 + b2


def loss(weights: list[jax.Array], images: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits(weights, images), labels).mean()


def is_right(weights: list[jax.Array], images: jax.Array, labels: jax.Array) -> jax.Array:
    """A row for each sample, so that gather-for-metrics can drop those that fill the last step."""
    return (logits(weights, images).argmax(axis=1) == labels).astype(jnp.int32)


def export(path: str, function: Callable[..., object], weights: list[np.ndarray]) -> None:
    """A program for one device. JAX flattens its arguments and results in order."""
    images = jax.ShapeDtypeStruct((BATCH, PIXELS), jnp.float32)
    labels = jax.ShapeDtypeStruct((BATCH,), jnp.int32)
    # Without keep_unused, JAX would leave out an input that the results do not depend on.
    lowered = jax.jit(function, keep_unused=True).lower(weights, images, labels)
    Path(path).write_text(lowered.as_text())


def main() -> None:
    jax.config.update("jax_platforms", "cpu")  # lowering needs no TPU
    random = np.random.default_rng(0)

    # train.c holds out the last fifth.
    digits = load_digits()
    order = random.permutation(len(digits.target))
    (digits.data[order] / 16).astype(np.float32).tofile("images.f32")
    digits.target[order].astype(np.int32).tofile("labels.i32")

    weights = {
        "w1": random.normal(0, (2 / PIXELS) ** 0.5, (PIXELS, HIDDEN)).astype(np.float32),
        "b1": np.zeros(HIDDEN, np.float32),
        "w2": random.normal(0, (1 / HIDDEN) ** 0.5, (HIDDEN, CLASSES)).astype(np.float32),
        "b2": np.zeros(CLASSES, np.float32),
    }
    save_file(weights, "initial.safetensors")

    # (parameters..., batch...) -> (loss, gradients...) is the form that slicerun_prepare takes.
    export("gradients.mlir", jax.value_and_grad(loss), list(weights.values()))
    export("is_right.mlir", is_right, list(weights.values()))


if __name__ == "__main__":
    main()
