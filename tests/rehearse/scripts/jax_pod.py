"""An ordinary script for any number of hosts. It prints what it sees, as one JSON line a step."""

import argparse
import json
import signal
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax._src.distributed import global_state
from jax.experimental import mesh_utils, multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

parser = argparse.ArgumentParser()
parser.add_argument("--width", type=int, default=1024)
parser.add_argument("--layers", type=int, default=6)
parser.add_argument("--passes", type=int, default=1)
parser.add_argument("--fail-at", type=int)
parser.add_argument("--steps", type=int, default=1000)
options = parser.parse_args()
ROWS = 8  # on each device

signal.signal(signal.SIGTERM, lambda *_: print("saving a checkpoint"))
jax.config.update("jax_compilation_cache_dir", str(Path("cache").resolve()))
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.distributed.initialize()
index, count = jax.process_index(), jax.process_count()

slices = len({getattr(device, "slice_index", 0) for device in jax.devices()})
each = jax.device_count() // slices
if slices > 1:
    mesh = Mesh(mesh_utils.create_hybrid_device_mesh((1, each), (slices, 1)), ("slice", "data"))
else:
    mesh = jax.make_mesh((1, each), ("slice", "data"), (jax.sharding.AxisType.Auto,) * 2)
by_rows = NamedSharding(mesh, P(("slice", "data")))
replicated = NamedSharding(mesh, P())

store = global_state.client
store.key_value_set(f"ready/{index}", "yes")
store.wait_at_barrier("ready", 100_000, list(range(count)))
multihost_utils.sync_global_devices("start")
seen = {
    "processes": count,
    "devices": jax.device_count(),
    "local_devices": [device.id for device in jax.local_devices()],
    "slices": slices,
    "ready": len(store.key_value_dir_get("ready/")),
    "last": store.blocking_key_value_get(f"ready/{count - 1}", 100_000),
    "seed": int(multihost_utils.broadcast_one_to_all(np.int32(7 if index == 0 else 0))),
    "total": int(multihost_utils.process_allgather(np.int32(3)).sum()),
}


@partial(jax.jit, out_shardings=by_rows)
def make_layer(number):
    return jnp.full((options.width, options.width), 0.001) * number


@partial(jax.jit, donate_argnums=1, out_shardings=by_rows)
def add_gradients(weights, total, batch):
    def loss(weights):
        x = batch
        for layer in weights:
            x = jax.lax.with_sharding_constraint(jnp.tanh(x @ layer), by_rows)
        return jnp.mean(x**2)

    return jax.tree.map(jnp.add, total, jax.grad(loss)(weights))


@partial(jax.jit, donate_argnums=(0, 1), out_shardings=by_rows)
def update(weights, total):
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, total), [g * 0 for g in total]


@partial(jax.jit, out_shardings=replicated)
def advance(counter, key):
    return counter + 1, jax.random.split(key)[0]


weights = [make_layer(1.0 + number) for number in range(options.layers)]
total = [make_layer(0.0) for _ in range(options.layers)]
counter, key = np.int32(0), np.array([0, seen["seed"]], np.uint32)
rows = np.ones((ROWS * jax.local_device_count(), options.width), np.float32)
batch = jax.make_array_from_process_local_data(by_rows, rows)
for step in range(options.steps):
    if step == options.fail_at:
        raise ValueError("the data ran out")
    for _ in range(options.passes):
        total = add_gradients(weights, total, batch)
    weights, total = update(weights, total)
    counter, key = advance(counter, key)
    seen |= {"counter": int(counter), "key": np.asarray(key).tolist()}
    seen["bytes"] = jax.local_devices()[0].memory_stats()["bytes_in_use"]
    if index == 0:
        print("seen", json.dumps(seen))
if index == 0:
    Path("step.hlo").write_text(add_gradients.lower(weights, total, batch).compile().as_text())
