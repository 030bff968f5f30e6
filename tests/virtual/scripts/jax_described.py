"""Compiles for slices that this host does not have, and runs one such program on its own."""

import jax
import numpy as np
from jax.experimental import serialize_executable, topologies
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P


def describe(name, **options):
    return topologies.get_topology_desc(name, "tpu", **options).devices


def compile_sum(devices, size=64):
    rows = NamedSharding(Mesh(devices, "rows"), P("rows"))
    argument = jax.ShapeDtypeStruct((size,), "float32", sharding=rows)
    return jax.jit(lambda x: x.sum()).lower(argument).compile()


def refusal(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except jax.errors.JaxRuntimeError as error:
        return str(error)
    return "accepted"


pod = describe("v5e:2x2", num_slices=2)
assert {device.device_kind for device in pod} == {"TPU v5 lite"}
assert [device.slice_index for device in pod] == [0] * 4 + [1] * 4
compiled = compile_sum(pod)
assert "all-reduce" in compiled.as_text()
assert compiled.memory_analysis().argument_size_in_bytes == 64 * 4 // 8
assert "RESOURCE_EXHAUSTED" in refusal(compile_sum, pod, 1 << 36)

assert [device.device_kind for device in describe("")] == ["TPU v4"] * 4

assert "Expected a form such as v4:2x2x2" in refusal(describe, "v4")
assert "Invalid topology name 'v99:2x2'" in refusal(describe, "v99:2x2")
assert "at most 128 devices, not 256" in refusal(describe, "v5e:16x16")
assert "Invalid num_slices 0" in refusal(describe, "v5e:2x2", num_slices=0)

saved = serialize_executable.serialize(compile_sum(describe("v4:2x2x1")))
loaded = serialize_executable.deserialize_and_load(*saved)
rows = NamedSharding(Mesh(jax.devices(), "rows"), P("rows"))
print("RESULT", loaded(jax.device_put(np.arange(64, dtype=np.float32), rows)))
