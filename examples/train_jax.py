"""Trains a small byte-level transformer with JAX, data-parallel over every device of a slice."""

import argparse
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

VOCABULARY, CONTEXT, WIDTH, HEADS, LAYERS = 256, 32, 48, 4, 2
LICENSES = Path("/usr/share/common-licenses")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    default_text = [LICENSES / name for name in ("Apache-2.0", "GPL-2", "GPL-3")]
    parser.add_argument("--text", type=Path, nargs="+", default=default_text)
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--batch-size", type=int, default=2, help="for each device")
    return parser.parse_args()


def initial_weights(rng):
    def matrix(*shape):
        return rng.normal(0, 0.05, shape).astype(np.float32)

    return {
        "bytes": matrix(VOCABULARY, WIDTH),
        "positions": matrix(CONTEXT, WIDTH),
        "layers": {
            "attend": matrix(LAYERS, WIDTH, 3 * WIDTH),
            "merge": matrix(LAYERS, WIDTH, WIDTH),
            "up": matrix(LAYERS, WIDTH, 4 * WIDTH),
            "down": matrix(LAYERS, 4 * WIDTH, WIDTH),
        },
    }


def predict(weights, tokens):
    x = weights["bytes"][tokens] + weights["positions"]
    for index in range(LAYERS):
        layer = {name: stack[index] for name, stack in weights["layers"].items()}
        heads = (jax.nn.standardize(x) @ layer["attend"]).reshape(*tokens.shape, 3 * HEADS, -1)
        attended = jax.nn.dot_product_attention(*jnp.split(heads, 3, axis=2), is_causal=True)
        x += attended.reshape(x.shape) @ layer["merge"]
        x += jax.nn.relu(jax.nn.standardize(x) @ layer["up"]) @ layer["down"]
    return jax.nn.standardize(x) @ weights["bytes"].T


def compute_loss(weights, batch):
    logits = predict(weights, batch[:, :-1])
    return optax.softmax_cross_entropy_with_integer_labels(logits, batch[:, 1:]).mean()


def main():
    arguments = parse_arguments()
    jax.distributed.initialize()

    def report(message):
        if jax.process_index() == 0:
            print(message, flush=True)

    words = b" ".join(path.read_bytes() for path in arguments.text).split()
    text = np.frombuffer(b" ".join(words), np.uint8).astype(np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(text, CONTEXT + 1)
    report(
        f"Training on {text.size} bytes of text with {jax.device_count()} "
        f"{jax.devices()[0].device_kind} devices in {jax.process_count()} processes"
    )

    mesh = Mesh(jax.devices(), "data")
    everywhere = NamedSharding(mesh, PartitionSpec())
    by_row = NamedSharding(mesh, PartitionSpec("data"))
    optimizer = optax.adam(optax.cosine_onecycle_schedule(arguments.steps, 1e-2, 0.2, 10, 1))

    @jax.jit(out_shardings=everywhere, donate_argnums=(0, 1))
    def train_step(weights, state, batch):
        loss, gradients = jax.value_and_grad(compute_loss)(weights, batch)
        updates, state = optimizer.update(gradients, state)
        return optax.apply_updates(weights, updates), state, loss

    start = jax.jit(lambda weights: (weights, optimizer.init(weights)), out_shardings=everywhere)
    weights, state = start(initial_weights(np.random.default_rng(0)))
    rng = np.random.default_rng(1 + jax.process_index())
    for step in range(1, arguments.steps + 1):
        rows = rng.integers(len(windows), size=arguments.batch_size * jax.local_device_count())
        batch = jax.make_array_from_process_local_data(by_row, windows[rows])
        weights, state, loss = train_step(weights, state, batch)
        if step == 1 or step % 10 == 0:
            report(f"step {step:3}/{arguments.steps}  loss {float(loss):.3f}")
    jax.block_until_ready(weights)


if __name__ == "__main__":
    main()
