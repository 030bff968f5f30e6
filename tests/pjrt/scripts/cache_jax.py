"""A few steps across all hosts, and a program that only this process runs."""

import json

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

jax.distributed.initialize()
rank = jax.process_index()
rows = NamedSharding(Mesh(jax.devices(), "data"), PartitionSpec("data"))
data = np.linspace(0, 1, 64, dtype=np.float32).reshape(16, 4)
batch = jax.make_array_from_callback(data.shape, rows, data.__getitem__)


@jax.jit
def train_step(weights, x):
    return weights - 0.1 * jax.grad(lambda w: jax.numpy.tanh(x @ w).mean())(weights)


weights = np.ones(4, np.float32)
for _ in range(3):
    weights = np.asarray(train_step(weights, batch))
own = jax.jit(lambda x: x.sum())(np.ones(rank + 2, np.float32))
print("RESULT", json.dumps([rank, weights.tolist(), own.item()]))
