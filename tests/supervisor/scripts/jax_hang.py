"""A JAX job on a pod that goes wrong in the way that its argument names."""

import os
import sys
import time

import jax
import jax.numpy as jnp
from jax.experimental import multihost_utils

way = sys.argv[1]
if way == "late" and os.environ["TPU_WORKER_ID"] == "1":
    time.sleep(600)
jax.distributed.initialize()
multihost_utils.sync_global_devices("start")
if way == "compile":

    def deep(x, layers):
        for i in range(layers):
            x = jnp.tanh(x @ x + i).sort()
        return x

    # Until one compilation has lasted well beyond the watchdog's patience.
    print("compiling", file=sys.stderr)
    layers, seconds = 100, 0
    while seconds < 4:
        lowered = jax.jit(deep, static_argnums=1).lower(jnp.ones((8, 8)), layers)
        started = time.monotonic()
        lowered.compile()
        layers, seconds = 2 * layers, time.monotonic() - started
    print("compiled", file=sys.stderr)
multihost_utils.sync_global_devices("end")
