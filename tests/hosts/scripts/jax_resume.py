"""Trains with checkpoints on each host's own disk, and resumes from the last that all have.

A host that finds the file `pause` removes it at step 25, prints its pid and waits to be killed.
"""

import hashlib
import json
import os
import sys
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

STEPS, SAVE_EVERY, PAUSE_AT, WIDTH = 40, 10, 25, 16

jax.distributed.initialize()
mesh = Mesh(jax.devices(), "data")
everywhere = NamedSharding(mesh, PartitionSpec())
by_row = NamedSharding(mesh, PartitionSpec("data"))
folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)


@jax.jit(out_shardings=everywhere)
def train_step(state, inputs):
    weights, momentum = state
    loss, gradient = jax.value_and_grad(
        lambda w: jnp.mean((jnp.tanh(inputs @ w) - jnp.tanh(inputs[:, ::-1])) ** 2)
    )(weights)
    momentum = 0.8 * momentum + gradient
    return jnp.stack([weights - momentum, momentum]), loss


saved = max((int(path.stem) for path in folder.glob("*.npy")), default=0)
start = int(multihost_utils.process_allgather(np.int32(saved)).min())
state = np.load(folder / f"{start}.npy") if start else np.zeros((2, WIDTH, WIDTH), np.float32)
state = jax.make_array_from_process_local_data(everywhere, state)

for step in range(start + 1, STEPS + 1):
    rng = np.random.default_rng([step, jax.process_index()])
    rows = rng.standard_normal((8 * jax.local_device_count(), WIDTH), np.float32)
    state, loss = train_step(state, jax.make_array_from_process_local_data(by_row, rows))
    if step % SAVE_EVERY == 0:
        with (folder / "partial").open("wb") as file:
            np.save(file, state)
        (folder / "partial").rename(folder / f"{step}.npy")
    if step == PAUSE_AT and os.path.exists("pause"):
        jax.block_until_ready(state)
        os.remove("pause")
        print("PAUSED", os.getpid(), flush=True)
        time.sleep(900)

weights = hashlib.sha256(np.asarray(state)[0]).hexdigest()
print("RESULT", json.dumps({"start": start, "loss": float(loss), "weights": weights}))
