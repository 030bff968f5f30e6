"""A JAX job on a pod that goes wrong in the way that its argument names."""

import os
import sys
import time

import jax
import jax.numpy as jnp
from jax.experimental import multihost_utils

way, is_odd = sys.argv[1], os.environ["TPU_WORKER_ID"] == "1"
if way == "late" and is_odd:
    time.sleep(600)
jax.distributed.initialize()
multihost_utils.sync_global_devices("start")
if way == "skip" and is_odd:
    time.sleep(600)
if way == "compile":

    def deep(x):
        for i in range(int(sys.argv[2])):
            x = jnp.tanh(x @ x + i).sort()
        return x

    lowered = jax.jit(deep).lower(jnp.ones((8, 8)))
    started = time.monotonic()
    lowered.compile()
    print("RESULT", time.monotonic() - started)
multihost_utils.sync_global_devices("end")
