"""Times training steps and transfers on whichever devices JAX has, when it is told to.

It takes its orders from a named pipe, so that it can take turns with another of its kind.
"""

import sys
import time
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

LAYERS = 4
BURST = 8  # steps between reads; with many more in flight, JAX's CPU devices deadlock
TRANSFER_BYTES = 128 << 20
FLOATS = {16: jnp.bfloat16, 32: jnp.float32}


def loss_of(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.mean(x**2)


@partial(jax.jit, donate_argnums=0)
def train(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return jax.tree.map(lambda w, g: w - 0.01 * g, weights, gradients), loss


def steps(devices, width, rows, count, bits=32):
    """Seconds for each step, and the last loss. Every device has `rows` of the batch."""
    mesh = Mesh(jax.devices()[:devices], "data")
    whole, split = (NamedSharding(mesh, PartitionSpec(*axes)) for axes in ((), ("data",)))
    weights = jax.device_put([np.eye(width, dtype=FLOATS[bits]) for _ in range(LAYERS)], whole)
    batch = np.random.default_rng(0).random((rows * devices, width), np.float32)
    x = jax.device_put(batch.astype(FLOATS[bits]), split)
    weights, loss = train(weights, x)
    loss.item()
    started = time.perf_counter()
    for step in range(1, count + 1):
        weights, loss = train(weights, x)
        if step % BURST == 0:
            loss.item()
    loss = loss.item()
    return (time.perf_counter() - started) / count, loss


@jax.jit
def write_rows(cache, row):
    def write(index, cache):
        return jax.lax.dynamic_update_slice(cache, row, (index, 0))

    return jax.lax.fori_loop(0, 200, write, cache)


def updates(bits):
    """Seconds for a loop that writes one row at a time, as into a KV cache."""
    operands = jnp.zeros((4096, 1024), FLOATS[bits]), jnp.ones((1, 1024), FLOATS[bits])
    write_rows(*operands).block_until_ready()
    started = time.perf_counter()
    write_rows(*operands).block_until_ready()
    return (time.perf_counter() - started,)


def transfers():
    """Bytes a second to the device, and back."""
    data = np.arange(TRANSFER_BYTES // 4, dtype=np.int32)
    flag = np.zeros(1, np.int32)
    started = time.perf_counter()
    there = jax.device_put(data).block_until_ready()
    np.asarray(jax.device_put(flag))  # this follows the data, which has then all arrived
    arrived = time.perf_counter()
    back = np.asarray(there)
    returned = time.perf_counter()
    assert np.array_equal(back, data)
    return TRANSFER_BYTES / (arrived - started), TRANSFER_BYTES / (returned - arrived)


with open(sys.argv[1]) as orders:
    for order in orders:
        name, *numbers = order.split()
        measure = {"steps": steps, "updates": updates, "transfers": transfers}[name]
        print(*measure(*map(int, numbers)), flush=True)
