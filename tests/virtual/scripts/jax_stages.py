"""Programs that run on only one host of a pod, and arrays that pass between them: a pipeline."""

import jax
import numpy as np
from jax.experimental import multihost_utils

jax.distributed.initialize()
stages = [
    jax.NamedSharding(jax.sharding.Mesh(jax.local_devices(process), ("x",)), jax.P("x"))
    for process in (0, 1, 0)
]
expected = np.arange(24, dtype=np.float32).reshape(8, 3)
arrays = [expected, np.int32(-expected)]
for stage in stages:
    arrays = jax.jit(lambda x, y: [x + x.sum(), y])(*jax.device_put(arrays, stage))
    expected = expected + expected.sum()
    assert len(arrays[0].addressable_shards) == len(stage.addressable_devices)
    for array, whole in zip(arrays, [expected, -np.arange(24).reshape(8, 3)], strict=True):
        for shard in array.addressable_shards:
            np.testing.assert_array_equal(shard.data, whole[shard.index])
multihost_utils.sync_global_devices("end")
print("stages passed")
