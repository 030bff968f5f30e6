"""JAX across the hosts of a pod, found by an argument-free `initialize`."""

import json

import jax
import numpy as np
from checks import worker_id
from jax.experimental import multihost_utils
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P

jax.distributed.initialize()
count, process = jax.device_count(), jax.process_index()
mesh = jax.make_mesh((count // 4, 4), ("x", "y"), (jax.sharding.AxisType.Auto,) * 2)

matrix = np.arange(count * count, dtype=np.float32).reshape(count, count) % 7
sharded = jax.device_put(matrix, NamedSharding(mesh, P("x", "y")))
product = jax.jit(lambda m: m @ m.T, out_shardings=NamedSharding(mesh, P()))(sharded)
np.testing.assert_array_equal(product, matrix @ matrix.T)

sums = jax.shard_map(lambda m: jax.lax.psum(m, "x"), mesh=mesh, in_specs=P("x"), out_specs=P())
np.testing.assert_array_equal(sums(sharded), matrix.reshape(count // 4, 4, count).sum(0))

processes = multihost_utils.process_allgather(np.int32(process))
assert processes.tolist() == list(range(jax.process_count()))
assert multihost_utils.broadcast_one_to_all(np.int32(process + 5)) == 5
multihost_utils.sync_global_devices("end")

print("RESULT", json.dumps({"process": process, "worker": worker_id(), "devices": count}))
