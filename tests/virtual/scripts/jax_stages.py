"""Programs that run on only one host of a pod, as the stages of a pipeline do."""

import jax
import numpy as np
from jax.experimental import multihost_utils

jax.distributed.initialize()
for process in range(jax.process_count()):
    mesh = jax.sharding.Mesh(jax.local_devices(process_index=process), ("x",))
    rows = jax.device_put(np.arange(4.0), jax.NamedSharding(mesh, jax.P("x")))
    total = jax.jit(lambda x: x.sum())(rows)
    expected = [6] * 4 if process == jax.process_index() else []
    assert [shard.data for shard in total.addressable_shards] == expected
multihost_utils.sync_global_devices("end")
print("stages passed")
