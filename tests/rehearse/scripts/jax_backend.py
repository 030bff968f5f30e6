"""What a rehearsal's programs give, and what is kept of them, on a slice of 256 devices."""

import functools
import re

import jax
import jax.numpy as jnp
import numpy as np
from checks import raises, run_checks
from jax import lax
from jax.experimental import io_callback
from jax.experimental import pallas as pl
from jax.experimental.pallas.ops.tpu import flash_attention, splash_attention
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as P
from jaxlib import xla_client
from observed import assert_read, last_kernels, last_program

MESH = Mesh(np.reshape(jax.devices(), (64, 4)), ("data", "model"))
BOTH = ("data", "model")


def over(*axes, **options):
    return NamedSharding(MESH, P(*axes), **options)


def true(array, expected):
    assert_read(np.asarray(array.addressable_data(0)), expected, "true")


def stand_in(array, expected=1):
    assert_read(np.asarray(array.addressable_data(0)), expected, "stand-in")


def large(*shape, dtype=jnp.bfloat16, sharding=None):
    return jax.jit(lambda: jnp.full(shape, 3, dtype), out_shardings=sharding or over(BOTH))()


def last_text():
    return xla_client.XlaComputation(last_program()).as_hlo_module().to_string()


def check_a_sharded_array_keeps_its_whole_value():
    numbers = jax.jit(lambda: jnp.arange(512).reshape(64, 8), out_shardings=over(*BOTH))()
    for shard in numbers.addressable_shards:
        np.testing.assert_array_equal(shard.data, np.arange(512).reshape(64, 8)[shard.index])
    true(
        jax.jit(lambda x: x[::-1].sum(1), out_shardings=over())(numbers),
        64 * np.arange(64)[::-1] + 28,
    )


def check_phantom_hosts_give_what_this_one_does():
    local = np.arange(8, dtype=np.float32)
    batch = jax.make_array_from_process_local_data(over(BOTH), local)
    true(jax.jit(lambda x: x, out_shardings=over())(batch), np.tile(local, 64))


def check_shard_map_sees_every_device():
    def body(x):
        ring = [(i, (i + 1) % 64) for i in range(64)]
        total = lax.psum(x * lax.axis_index("data"), "data")
        return (
            total + lax.pmax(total, "model"),
            lax.ppermute(x, "data", ring),
            lax.all_gather(x, "model", axis=1, tiled=True)[:, ::-4],
            lax.psum_scatter(x, "model", scatter_dimension=1, tiled=True),
            lax.all_to_all(x, "model", 1, 0, tiled=True),
        )

    def program():
        mapped = jax.shard_map(body, mesh=MESH, in_specs=P(*BOTH), out_specs=P(*BOTH))
        return mapped(jnp.arange(1024).reshape(64, 16))

    x = np.arange(1024).reshape(64, 4, 4)
    total = (x * np.arange(64)[:, None, None]).sum(0)
    expected = (
        np.tile((total + total.max(0)).ravel(), (64, 1)),
        np.roll(x, 1, 0).reshape(64, 16),
        np.tile(x[:, ::-1, 3], 4),
        x.sum(1),
        x.reshape(256, 4),
    )
    for result, wanted in zip(jax.jit(program, out_shardings=over())(), expected, strict=True):
        true(result, wanted)


def check_operations_with_bodies_of_their_own():
    def program(x):
        return jnp.sort(x), x.argmax(1), lax.approx_max_k(x, 1)[0], jnp.linalg.inv(x)

    x = np.float32([[4, 2], [1, 3]])
    expected = np.sort(x), [0, 1], [[4], [3]], np.linalg.inv(x)
    for result, wanted in zip(jax.jit(program)(x), expected, strict=True):
        true(result, wanted)


def check_a_mesh_that_is_only_partly_manual():
    with jax.set_mesh(jax.make_mesh((64, 4), BOTH, axis_types=(AxisType.Explicit,) * 2)):
        x = jax.sharding.reshard(jnp.arange(256).reshape(64, 4), P(*BOTH))
        total = jax.shard_map(
            lambda x: lax.psum(x.sum(), "data"), out_specs=P(), axis_names={"data"}
        )
        true(jax.jit(total)(x), 255 * 128)


def check_a_large_step_keeps_its_small_state_true():
    @functools.partial(jax.jit, donate_argnums=0, out_shardings=(over(None, BOTH), *[over()] * 5))
    def step(weights, x, count, key):
        @jax.checkpoint
        def layer(carry, weight):
            x, layers = carry
            return (jnp.tanh(x @ weight), layers + 2), None

        def loss_of(weights):
            (y, layers), _ = lax.scan(layer, (x, count), weights)
            return y.astype(jnp.float32).mean(), layers

        (loss, layers), gradient = jax.value_and_grad(loss_of, has_aux=True)(weights)
        rate = lax.cond(count < 5, lambda: count / 8, lambda: 1.0)
        weights -= (rate * gradient).astype(weights.dtype)
        return weights, loss, count + 1, jax.random.split(key)[0], rate, layers

    weights = large(80, 8192, 8192, sharding=over(None, BOTH))
    count, key = jax.device_put((np.int32(3), np.uint32([0, 0])), over())
    updated, loss, count, key, rate, layers = step(weights, large(65536, 8192), count, key)
    text = last_text()
    assert weights.is_deleted() and updated.addressable_data(0).shape == (80, 32, 8192)
    stand_in(loss)
    true(count, 4)
    true(key, [1797259609, 2579123966])
    true(rate, 3 / 8)
    true(layers, 163)
    assert re.search(r"bf16\[256,8192\]\S* dot\(", text) and "all-gather(" in text
    assert text.count('"known_trip_count":{"n":"80"}') == 2
    assert "opt-barrier" in text and "input_output_alias" in text and "jax_backend.py" in text


def check_stand_ins_stay_marked_and_pass_checks():
    @jax.jit
    def summary(x):
        counts = jnp.isnan(x).sum() + jnp.isinf(x).sum()
        return x.mean(), x.argmax(), jnp.isfinite(x).all(), jnp.isnan(x).any(), counts

    x = large(4096, 4096, dtype=jnp.float32)
    results = summary(x)
    for result, expected in zip(results, (1, 1, True, False, 0), strict=True):
        stand_in(result, expected)
    loss = results[0]
    stand_in(jax.device_put(loss.addressable_data(0), jax.local_devices()[0], may_alias=False) - 1)
    stand_in(jnp.isnan(x).any(), False)
    stand_in(loss > 1e4, False)
    stand_in(large(1 << 30).max())
    first, second = jax.jit(lambda a, b: (a + 1, b + 1))(loss, np.float32(6))
    stand_in(first)
    true(second, 7)


def check_callbacks_and_ordered_effects():
    @jax.jit
    def program(x, count):
        jax.debug.print("{}", x.sum(), ordered=True)
        answer = io_callback(lambda a: a, jax.ShapeDtypeStruct((), jnp.int32), count, ordered=True)
        return answer, count + 1

    for count in range(2):
        answer, after = program(jnp.zeros((1024, 1024)), np.int32(count))
        jax.effects_barrier()
        stand_in(answer)
        true(after, count + 1)


def check_offloading():
    on_host = over(BOTH, memory_kind="pinned_host")

    @functools.partial(jax.jit, out_shardings=on_host)
    def program(x):
        return jax.device_put(jax.device_put(x, over(BOTH)) * 2, on_host)

    result = program(large(8192, 8192, sharding=on_host))
    assert result.sharding.memory_kind == "pinned_host"
    for target in "MoveToDevice", "MoveToHost":
        assert re.search(rf'bf16\[32,8192\]\S* custom-call\(.*"{target}"', last_text())


def check_a_kernel_is_counted_by_its_grid():
    def product(x, y, out):
        out[...] = x[...] @ y[...]

    def call(rows):
        return pl.pallas_call(
            product,
            jax.ShapeDtypeStruct((1024, 512), jnp.float32),
            grid=(1024 // rows, 2),
            in_specs=[
                pl.BlockSpec((rows, 128), lambda i, j: (i, 0)),
                pl.BlockSpec((128, 256), lambda i, j: (0, j)),
            ],
            out_specs=pl.BlockSpec((rows, 256), lambda i, j: (i, j)),
        )(np.ones((1024, 128), np.float32), np.ones((128, 512), np.float32))

    result = call(256)
    moved = 4 * (1024 * 128 + 4 * 128 * 512 + 1024 * 512)
    assert last_kernels() == [{"kernel": "product", "flops": 2 * 1024 * 128 * 512, "bytes": moved}]
    stand_in(result.max())
    with raises(ValueError, "divisible by 8"):
        call(12)


def check_a_causal_mask_halves_attention():
    length, heads = 2048, 2
    x = jax.ShapeDtypeStruct((heads, length, 128), jnp.bfloat16)

    def flops(attention):
        jax.jit(lambda x: attention(x, x, x)).lower(x).compile()
        return sum(kernel["flops"] for kernel in last_kernels())

    def splash(mask):
        masks = splash_attention.MultiHeadMask([mask((length, length))] * heads)
        return splash_attention.make_splash_mha_single_device(masks)

    def flash(*arrays):
        return flash_attention.flash_attention(*(a[None] for a in arrays), causal=True)

    full = 4 * heads * length * length * 128
    causal = full * 17 // 32  # of 16 by 16 blocks, those on the diagonal are computed whole
    assert flops(splash(splash_attention.FullMask)) == full
    assert flops(splash(splash_attention.CausalMask)) == causal
    assert flops(flash) == causal


run_checks(globals())
