"""JAX's features on the devices of one host, against NumPy or JAX's own CPU backend."""

import functools
import itertools
import threading

import jax
import jax.numpy as jnp
import numpy as np
from checks import raises, run_checks
from jax.experimental import io_callback, serialize_executable
from jax.experimental import pallas as pl
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

DEVICES = jax.devices()
LINE = Mesh(DEVICES, ("x",))
GRID = Mesh(np.reshape(DEVICES, (2, -1)), ("x", "y"))
MATRIX = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
close = functools.partial(np.testing.assert_allclose, rtol=1e-3, atol=1e-3)


def on_each_device(function):
    return jax.jit(jax.shard_map(function, mesh=LINE, in_specs=P("x"), out_specs=P("x")))


def check_devices():
    assert {(d.platform, d.device_kind) for d in DEVICES} == {("tpu", "TPU v4")}
    assert len({tuple(d.coords) for d in DEVICES}) == 4
    assert jax.make_mesh((2, 2), ("x", "y")).size == 4


def check_transfers():
    types = [bool, np.int8, np.uint32, np.float16, np.complex64, jnp.bfloat16, jnp.int4]
    for dtype in [*types, jnp.float8_e4m3fn]:
        array = (np.arange(24).reshape(2, 3, 4) % 5).astype(dtype)
        for view in array, array.T, array[:, ::2], array[:0], array[1, 1, 1]:
            there = jax.device_put(view, DEVICES[1])
            np.testing.assert_array_equal(jax.device_put(there, DEVICES[2]), view)
        np.testing.assert_array_equal(jnp.flip(jnp.asarray(array)), np.flip(array))


def check_program_runs_where_its_arguments_are():
    for device in DEVICES:
        result = jnp.tanh(jax.device_put(MATRIX, device))
        assert result.devices() == {device}
        close(result, np.tanh(MATRIX))


def check_a_sort_that_has_run_runs_on_other_devices():
    for device in DEVICES[:2]:
        close(jnp.argsort(jax.device_put(MATRIX, device)), np.argsort(MATRIX))


def check_collectives():
    x = np.arange(16.0, dtype=np.float32)
    rows = x.reshape(4, 4)
    ring = [(i, (i + 1) % 4) for i in range(4)]
    for function, expected in [
        (lambda v: jax.lax.psum(v, "x"), np.tile(rows.sum(0), 4)),
        (lambda v: jax.lax.pmax(v, "x"), np.tile(rows[3], 4)),
        (lambda v: jax.lax.all_gather(v, "x", tiled=True), np.tile(x, 4)),
        (lambda v: jax.lax.psum_scatter(v, "x", tiled=True), rows.sum(0)),
        (lambda v: jax.lax.all_to_all(v, "x", 0, 0, tiled=True), rows.T.ravel()),
        (lambda v: jax.lax.ppermute(v, "x", ring), np.roll(x, 4)),
        (lambda v: jax.lax.ppermute(v, "x", [(3, 1)]), np.outer([0, 1, 0, 0], rows[3]).ravel()),
    ]:
        close(on_each_device(function)(x), expected)
    assert (
        "all-reduce(" in on_each_device(lambda v: jax.lax.psum(v, "x")).lower(x).compile().as_text()
    )
    close(jax.pmap(lambda v: jax.lax.psum(v, "i"), "i")(rows), np.tile(rows.sum(0), (4, 1)))


def check_independent_collectives_keep_their_order():
    """Each device is ready for them in another order."""
    ring = [(i, (i + 1) % 4) for i in range(4)]

    def pass_on(v, identity, index):
        delay = (jax.lax.axis_index("x") + index) % 4
        v = jax.lax.fori_loop(0, delay * 3, lambda _, v: v @ identity, v + index)
        return jax.lax.fori_loop(0, 1 + index % 2, lambda _, v: jax.lax.ppermute(v, "x", ring), v)

    identity = np.eye(256, dtype=np.float32)
    program = on_each_device(lambda v: jnp.hstack([pass_on(v, identity, i) for i in range(24)]))
    x = np.arange(4 * 64 * 256, dtype=np.float32).reshape(-1, 256)
    expected = np.hstack([np.roll(x + i, 64 * (1 + i % 2), 0) for i in range(24)])
    for _ in range(3):
        np.testing.assert_array_equal(program(x), expected)


def check_resharding():
    cube = np.arange(4 * 8 * 12, dtype=np.float32).reshape(4, 8, 12)
    specs = P("x"), P(None, "y", "x"), P(None, None, ("y", "x")), P()
    for source, target in itertools.permutations(specs, 2):
        turn = jax.jit(lambda x: x.transpose(1, 2, 0), out_shardings=NamedSharding(GRID, target))
        turned = turn(jax.device_put(cube, NamedSharding(GRID, source)))
        for shard in turned.addressable_shards:
            np.testing.assert_array_equal(shard.data, cube.transpose(1, 2, 0)[shard.index])


def check_automatic_sharding():
    def loss(weights, inputs):
        return jnp.mean(jnp.tanh(inputs @ weights) @ weights.T)

    expected = jax.grad(loss)(*jax.device_put((MATRIX, MATRIX.T), jax.devices("cpu")[0]))
    for spec in P("x", "y"), P(None, ("y", "x")), P("y"):
        weights = jax.device_put(MATRIX, NamedSharding(GRID, spec))
        inputs = jax.device_put(MATRIX.T, NamedSharding(GRID, P("x")))
        close(jax.jit(jax.grad(loss))(weights, inputs), expected)


def check_part_of_the_devices():
    pair = NamedSharding(Mesh([DEVICES[3], DEVICES[1]], ("x",)), P("x"))
    close(jax.device_put(MATRIX, pair).sum(0), MATRIX.sum(0))


def check_operations_that_only_a_tpu_has():
    close(jnp.linalg.inv(MATRIX) @ MATRIX, np.eye(16))
    close(jnp.linalg.det(np.stack([MATRIX[:4, :4]] * 2)), [np.linalg.det(MATRIX[:4, :4])] * 2)
    close(jnp.linalg.eigvalsh(MATRIX + MATRIX.T), np.linalg.eigvalsh(MATRIX + MATRIX.T))
    close(jnp.matmul(*jnp.linalg.qr(MATRIX)), MATRIX)
    close(jax.lax.approx_max_k(MATRIX[0], 1)[0], [MATRIX[0].max()])
    grouped = jax.lax.ragged_dot(MATRIX, np.stack([MATRIX, -MATRIX]), np.int32([10, 6]))
    close(grouped, np.concatenate([MATRIX[:10] @ MATRIX, MATRIX[10:] @ -MATRIX]))


def check_callbacks():
    seen = []

    @jax.jit
    def program(x):
        jax.debug.print("printed {}", x[0, 0] * 0 + 42)
        jax.debug.callback(lambda v: seen.append(int(v)), 1, ordered=True)
        jax.debug.callback(lambda: seen.append(2), ordered=True)
        return jax.pure_callback(np.matmul, jax.typeof(x), x, x.T) + 1

    close(program(MATRIX), MATRIX @ MATRIX.T + 1)
    jax.effects_barrier()
    assert seen == [1, 2]


def check_callbacks_on_every_device():
    def negate(v):
        return jax.pure_callback(np.negative, jax.ShapeDtypeStruct(v.shape, v.dtype), v) + v * 0

    close(on_each_device(negate)(MATRIX), -MATRIX)
    sharded = jax.device_put(MATRIX, NamedSharding(LINE, P("x")))
    seen = []
    jax.jit(lambda x: jax.debug.callback(seen.append, x * 2))(sharded)
    jax.effects_barrier()
    close(seen, [MATRIX * 2])


def check_failing_callback():
    def fail(_):
        raise ValueError("from the callback")

    with raises(Exception, match="from the callback"):
        jax.jit(lambda x: jax.pure_callback(fail, jax.typeof(x), x))(MATRIX).block_until_ready()


def check_execution_is_asynchronous():
    release = threading.Event()

    def wait(x):
        assert release.wait(60)
        return x

    held = jax.jit(lambda x: io_callback(wait, jax.typeof(x), x))(MATRIX)
    queued = held + 1
    assert not held.is_ready() and not queued.is_ready()
    close(jax.device_put(MATRIX, DEVICES[1]) * 2, MATRIX * 2)
    release.set()
    close(queued, MATRIX + 1)


def check_donation_and_memory_stats():
    def in_use():
        return DEVICES[3].memory_stats()["bytes_in_use"]

    before = in_use()
    old = jax.device_put(np.ones(1 << 20, np.float32), DEVICES[3])
    assert in_use() == before + (4 << 20)
    new = jax.jit(lambda x: x + 1, donate_argnums=0)(old)
    assert old.is_deleted()
    assert in_use() == before + (4 << 20)
    assert np.all(np.asarray(new) == 2)
    new.delete()
    assert in_use() == before


def check_offloading():
    host = jax.sharding.SingleDeviceSharding(DEVICES[0], memory_kind="pinned_host")
    before = DEVICES[0].memory_stats()["bytes_in_use"]
    parked = jax.device_put(MATRIX, host)
    assert DEVICES[0].memory_stats()["bytes_in_use"] == before

    def double(x):
        return jax.device_put(x, jax.memory.Space.Device) * 2

    result = jax.jit(double, out_shardings=host)(parked)
    assert result.sharding.memory_kind == "pinned_host"
    close(result, MATRIX * 2)


def check_ahead_of_time_compilation():
    compiled = jax.jit(jnp.matmul).lower(MATRIX, MATRIX).compile()
    assert compiled.memory_analysis().argument_size_in_bytes == 2 * MATRIX.nbytes
    assert compiled.cost_analysis()["flops"] == 2 * 16**3
    loaded = serialize_executable.deserialize_and_load(
        *serialize_executable.serialize(compiled), execution_devices=DEVICES[:1]
    )
    close(loaded(MATRIX, MATRIX), MATRIX @ MATRIX)


def check_pallas():
    def kernel(x, out):
        out[...] = x[...] + 1

    x = np.ones((8, 128), np.float32)
    call = functools.partial(pl.pallas_call, kernel, jax.ShapeDtypeStruct(x.shape, x.dtype))
    close(call()(x), x + 1)
    close(call(interpret=True)(x), x + 1)


run_checks(globals())
