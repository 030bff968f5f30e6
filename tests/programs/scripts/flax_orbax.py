"""Trains with Flax. When preempted, it saves to the given folder with Orbax, and later resumes."""

import json
import os
import sys
import time

import jax
import numpy as np
import optax
import orbax.checkpoint as ocp
from flax import nnx
from jax.experimental import mesh_utils, multihost_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

STEPS, WIDTH = 120, 16

if os.environ["JAX_PLATFORMS"] == "cpu":
    devices = np.array([jax.devices()])
else:
    jax.distributed.initialize()
    devices = mesh_utils.create_hybrid_device_mesh((1, jax.device_count() // 2), (2, 1))
mesh = Mesh(devices, ("data", "model"))
jax.set_mesh(mesh)


class Model(nnx.Module):
    def __init__(self, rngs):
        split = nnx.with_partitioning(nnx.initializers.lecun_normal(), (None, "model"))
        self.hidden = nnx.Linear(WIDTH, 32, kernel_init=split, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.last = nnx.Linear(32, WIDTH, kernel_init=split, rngs=rngs)

    def __call__(self, x):
        return self.last(self.dropout(nnx.tanh(self.hidden(x))))


@nnx.jit
def create():
    model = Model(nnx.Rngs(0))
    return model, nnx.Optimizer(model, optax.adam(1e-2), wrt=nnx.Param)


@nnx.jit
def train_step(model, optimizer, x):
    loss, gradients = nnx.value_and_grad(lambda m: ((m(x) - x[:, ::-1]) ** 2).mean())(model)
    optimizer.update(model, gradients)
    return loss


model, optimizer = create()
options = ocp.CheckpointManagerOptions(save_interval_steps=STEPS)
with ocp.CheckpointManager(os.path.abspath(sys.argv[1]), options=options) as manager:
    resumed = manager.latest_step()
    if resumed is not None:
        target = ocp.args.StandardRestore(nnx.state((model, optimizer)))
        nnx.update((model, optimizer), manager.restore(resumed, args=target))
    for step in range(0 if resumed is None else resumed + 1, STEPS):
        rows = np.random.default_rng(step).standard_normal((16, WIDTH), np.float32)
        loss = train_step(model, optimizer, jax.device_put(rows, NamedSharding(mesh, P("data"))))
        print(f"step {step}: loss {loss:.4f}")
        manager.save(step, args=ocp.args.StandardSave(nnx.state((model, optimizer))))
        if manager.reached_preemption(step):
            manager.wait_until_finished()
            sys.exit()
        if resumed is None and step >= 5 and jax.process_count() > 1:
            time.sleep(1)  # so that the preemption comes before the end

weights = multihost_utils.process_allgather(nnx.state(model, nnx.Param), tiled=True)
flat = np.concatenate([array.ravel() for array in jax.tree.leaves(weights)])
print("RESULT", json.dumps({"resumed": resumed, "weights": flat.tolist()}))
