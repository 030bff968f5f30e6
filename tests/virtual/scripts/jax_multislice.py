"""JAX on two slices, found by an argument-free `initialize`. It leaves a profile in `profile`."""

import json
import socket

import jax
import numpy as np
from jax.experimental import mesh_utils
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

jax.distributed.initialize()
count = jax.device_count()
devices = mesh_utils.create_hybrid_device_mesh((1, count // 2), (2, 1))
assert [{device.slice_index for device in row} for row in devices] == [{0}, {1}]
assert [d.coords for d in devices[0]] == [d.coords for d in devices[1]]
mesh = Mesh(devices, ("slices", "chips"))

matrix = np.arange(count * count, dtype=np.float32).reshape(count, count) % 7
sharded = jax.device_put(matrix, NamedSharding(mesh, P("slices", "chips")))
across = jax.shard_map(
    lambda m: jax.lax.psum(m, "slices"), mesh=mesh, in_specs=P("slices"), out_specs=P()
)
everywhere = NamedSharding(mesh, P())
with jax.profiler.trace("profile"):
    product, sums = jax.jit(lambda m: (m @ m.T, across(m)), out_shardings=everywhere)(sharded)
np.testing.assert_array_equal(product, matrix @ matrix.T)
np.testing.assert_array_equal(sums, matrix[: count // 2] + matrix[count // 2 :])

[own_slice] = {device.slice_index for device in jax.local_devices()}
print("RESULT", json.dumps([socket.gethostname(), own_slice, jax.process_index()]))
