"""Pallas kernels as they are written for a TPU, against NumPy. Runs on one host or several."""

import functools
import sys

import jax
import jax.numpy as jnp
import numpy as np
from checks import raises, run_checks
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu as pltpu
from jax.experimental.pallas.ops.tpu import flash_attention, splash_attention
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

COUNT = jax.device_count()
MESH = Mesh(np.array(jax.devices()).reshape(2, -1), ("x", "y"))
ROWS = P(("x", "y"))
IN_HBM = pl.BlockSpec(memory_space=pl.ANY)
TILE = jax.ShapeDtypeStruct((8, 128), np.float32)
DMA = pltpu.SemaphoreType.DMA

random = np.random.default_rng(0)
X = random.normal(size=(8 * COUNT, 128)).astype(np.float32)


def close(array, expected):
    for shard in array.addressable_shards:
        np.testing.assert_allclose(shard.data, expected[shard.index], atol=1e-5, equal_nan=False)


def on_each_device(function, *arrays, check_vma=False):
    sharding = NamedSharding(MESH, ROWS)
    arrays = [jax.make_array_from_callback(a.shape, sharding, a.__getitem__) for a in arrays]
    mapped = jax.shard_map(function, mesh=MESH, in_specs=ROWS, out_specs=ROWS, check_vma=check_vma)
    return jax.jit(mapped)(*arrays)


def triple(source, target):
    target[...] = source[...] * 3


def check_empty_arrays():
    close(jax.lax.empty((4,), "int8").at[:].set(1), np.ones(4))
    close(jnp.empty(4).at[:2].set(1)[:2], np.ones(2))


def check_blocks_that_overhang():
    block = pl.BlockSpec((8, 128), lambda i: (i, 0))
    call = pl.pallas_call(triple, X[:10], grid=(2,), in_specs=[block], out_specs=block)
    close(jax.vmap(call)(X[:20].reshape(2, 10, 128)), 3 * X[:20].reshape(2, 10, 128))


def check_what_a_tpu_refuses():
    block = pl.BlockSpec((4, 32), lambda i, j: (i, j))
    with raises(ValueError, match="divisible by 8 and 128"):
        pl.pallas_call(triple, TILE, grid=(2, 4), in_specs=[block], out_specs=block)(X[:8])
    split = jax.jit(pl.pallas_call(triple, X), in_shardings=NamedSharding(MESH, ROWS))
    with raises(NotImplementedError, match="cannot be automatically partitioned"):
        split.lower(jax.ShapeDtypeStruct(X.shape, X.dtype))


def check_random_numbers():
    def dice(key, target):
        for row, seed in enumerate([1, 2, 1]):
            pltpu.prng_seed(seed)
            target[row] = pltpu.stateful_uniform(TILE.shape)
        target[3] = pltpu.stateful_uniform(TILE.shape)
        for row, data in enumerate([1, 2, 1], 4):
            target[row] = jax.random.uniform(jax.random.fold_in(key[...], data), TILE.shape)

    shape = jax.ShapeDtypeStruct((7, *TILE.shape), TILE.dtype)
    call = pl.pallas_call(dice, shape, in_specs=[pl.BlockSpec(memory_space=pltpu.SMEM)])
    rows = np.asarray(call(pltpu.to_pallas_key(jax.random.key(0)))).reshape(7, -1)
    assert [(rows == row).all(1).argmax() for row in rows] == [0, 1, 0, 3, 4, 5, 4]
    np.testing.assert_allclose(np.sort(rows), np.tile(np.linspace(0, 1, 1024), (7, 1)), atol=0.07)


def check_rounding_and_packing():
    def narrow(source, bits, rounded, unpacked):
        near_one = jnp.full(TILE.shape, -1 - 2**-9)
        rounded[...] = pltpu.stochastic_round(near_one, bits[...], target_dtype=jnp.bfloat16)
        packed = pltpu.pack_elementwise([source[...], -source[...]], packed_dtype=jnp.int16)
        types = {"packed_dtype": jnp.int16, "unpacked_dtype": jnp.int32}
        unpacked[...] = pltpu.unpack_elementwise(packed, index=1, **types)

    numbers = np.arange(1024, dtype=np.int32).reshape(TILE.shape)
    shapes = [jax.ShapeDtypeStruct(TILE.shape, kind) for kind in (jnp.bfloat16, jnp.int32)]
    rounded, unpacked = pl.pallas_call(narrow, shapes)(numbers, numbers.astype(np.uint32) << 22)
    close(rounded.astype(float), np.where(numbers < 256, -1 - 2**-7, -1))
    close(unpacked, -numbers)


def check_views_that_choose_reshape_and_bitcast():
    def gather(first, second, target, arrived):
        @pl.loop(0, 2)
        def _(i):
            half = target.reshape(2, 8, 128).at[1 - i]
            pltpu.async_copy(pl.select_ref(i, first, second), half, arrived).wait()

        words = target.bitcast(jnp.uint32)
        is_first = jax.lax.broadcasted_iota(jnp.int32, words.shape, 0) < 8
        pltpu.store(words, pltpu.load(words) ^ jnp.uint32(1 << 31), mask=is_first)

    call = pl.pallas_call(gather, X[:16], in_specs=[IN_HBM] * 2, scratch_shapes=[DMA])
    close(call(X[:8], X[8:16]), np.concatenate([-X[8:16], X[:8]]))


def check_a_copy_that_another_kernel_waits_for():
    semaphore = pl.BlockSpec(memory_space=pltpu.SEMAPHORE)
    start = pl.pallas_call(
        lambda *refs: pltpu.make_async_copy(*refs).start(),
        (TILE, DMA(())),
        in_specs=[IN_HBM],
        out_specs=(IN_HBM, semaphore),
    )
    finish = pl.pallas_call(
        lambda *refs: pltpu.make_async_copy(*refs[:3]).wait(),
        TILE,
        in_specs=[IN_HBM, IN_HBM, semaphore],
        out_specs=IN_HBM,
        input_output_aliases={1: 0},
    )
    close(jax.jit(lambda x: finish(x, *start(x)))(X[:8]), X[:8])


def check_what_cannot_run_is_named():
    def signal(_target, semaphore):
        pl.semaphore_signal(semaphore, core_index=0)

    with raises(NotImplementedError, match="Pallas kernel signal.*cores of a chip"):
        pl.pallas_call(signal, TILE, scratch_shapes=[pltpu.SemaphoreType.REGULAR])()


def check_an_export_is_for_a_real_tpu():
    exported = jax.export.export(jax.jit(pl.pallas_call(triple, TILE)))(TILE)
    assert "custom_call_config" in exported.mlir_module()
    with raises(jax.errors.JaxRuntimeError, match="Pallas kernel triple"):
        exported.call(X[:8])


def check_aliases_scalars_and_copies_of_any_length():
    def spread(length, before, after, arrived):
        rows = length[0]
        copy = pltpu.make_async_copy(
            before.at[pl.ds(0, rows)], after.at[pl.ds(rows, rows)], arrived
        )
        copy.start()
        copy.wait()
        length[0] = 2 * rows

    grid = pltpu.PrefetchScalarGridSpec(1, (2,), [IN_HBM], IN_HBM, [DMA])
    call = pl.pallas_call(spread, X[:32], grid_spec=grid, input_output_aliases={1: 0})
    close(call(np.array([8], np.int32), X[:32]), np.tile(X[:8], (4, 1)))


def check_an_aliased_block_is_read_as_it_was_last_written():
    block = pl.BlockSpec((8, 128), lambda _, j: (j, 0))
    blocks = {"grid": (2, 4), "in_specs": [block], "out_specs": block}
    call = pl.pallas_call(triple, X[:30], input_output_aliases={0: 0}, **blocks)
    close(call(X[:30]), 9 * X[:30])


def check_an_output_block_that_may_be_revisited():
    def add(source, total):
        total[...] = source[...] + jnp.where(pl.program_id(0) == 0, 0, total[...])

    mode = pl.Buffered(1, revisit=pl.RevisitMode.ANY)
    blocks = {
        "in_specs": [pl.BlockSpec((8, 128), lambda i, j: (2 * i + j, 0))],
        "out_specs": pl.BlockSpec((8, 128), lambda _, j: (j, 0), pipeline_mode=mode),
    }
    close(pl.pallas_call(add, X[:16], grid=(2, 2), **blocks)(X[:32]), X[:16] + X[16:32])


def check_a_kernel_for_each_core():
    cores = getattr(pltpu, "create_tensorcore_mesh", None) or pltpu.TensorCoreMesh
    cores = cores(axis_name="core")

    def halves(source, target):
        def through(tile):
            rows = pl.ds(8 * jax.lax.axis_index("core"), 8)
            pltpu.sync_copy(source.at[rows], tile)
            tile[...] += 1
            pltpu.sync_copy(tile, target.at[rows])

        pl.run_scoped(through, pltpu.VMEM(TILE.shape, TILE.dtype))

    x = X[: 8 * cores.shape["core"]]
    close(jax.jit(pl.kernel(halves, jax.ShapeDtypeStruct(x.shape, x.dtype), mesh=cores))(x), x + 1)


def check_a_pipeline_inside_a_kernel():
    block = pl.BlockSpec((8, 128), lambda i: (i, 0))

    def outer(source, target):
        pltpu.emit_pipeline(triple, grid=(4,), in_specs=[block], out_specs=[block])(source, target)

    close(pl.pallas_call(outer, X[:32], in_specs=[IN_HBM], out_specs=IN_HBM)(X[:32]), 3 * X[:32])


def check_shard_map_that_tracks_what_varies():
    def call(x):
        return pl.pallas_call(triple, jax.ShapeDtypeStruct.like(x))(x)

    close(on_each_device(call, X, check_vma=True), 3 * X)


def attends(attention):
    q, k, v, g = (0.3 * random.normal(size=(COUNT, 1, 256, 128)).astype("f4") for _ in range(4))
    weights = np.exp(q @ k.mT) * np.tri(256)
    weights /= weights.sum(-1, keepdims=True)
    scores = weights * (g @ v.mT - (g @ v.mT * weights).sum(-1, keepdims=True))

    def with_gradients(q, k, v, g):
        out, backward = jax.vjp(attention, q, k, v)
        return out, *backward(g)

    expected = weights @ v, scores @ k, scores.mT @ q, weights.mT @ g
    for array, want in zip(on_each_device(with_gradients, q, k, v, g), expected, strict=True):
        close(array, want)


def check_flash_attention():
    attends(functools.partial(flash_attention.flash_attention, causal=True))


def check_splash_attention_under_checkpoint():
    mask = splash_attention.MultiHeadMask([splash_attention.CausalMask((256, 256))])
    kernel = splash_attention.make_splash_mha(mask, head_shards=1, q_seq_shards=1)
    attends(jax.checkpoint(jax.vmap(kernel)))


def exchange(kernel, shape=TILE.shape, **options):
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(shape, TILE.dtype),
        in_specs=[IN_HBM],
        out_specs=IN_HBM,
        scratch_shapes=[DMA, DMA],
        **options,
    )
    return on_each_device(call, X)


def to_next_row(*refs):
    return pltpu.make_async_remote_copy(*refs, device_id={"x": 1 - jax.lax.axis_index("x")})


def check_remote_copy_after_a_barrier():
    def swap(*refs):
        barrier = pltpu.get_barrier_semaphore()
        pl.semaphore_signal(
            barrier, device_id=(1 - jax.lax.axis_index("x"), jax.lax.axis_index("y"))
        )
        pl.semaphore_wait(barrier)
        to_next_row(*refs).start()
        to_next_row(*refs).wait()

    swapped = exchange(swap, compiler_params=pltpu.CompilerParams(collective_id=0))
    close(swapped, np.roll(X, len(X) // 2, 0))


def check_remote_copies_from_all_to_one():
    def gather(source, target, *semaphores):
        own = target.at[pl.ds(8 * jax.lax.axis_index(("x", "y")), 8)]

        def to(device):
            kind = pl.DeviceIdType.LOGICAL
            return pltpu.make_async_remote_copy(source, own, *semaphores, device, kind)

        pl.loop(0, COUNT)(lambda device: to(device).start())
        pl.loop(0, COUNT)(lambda device: to(device).wait())

    close(exchange(gather, X.shape), np.tile(X, (COUNT, 1)))


@jax.numpy_dtype_promotion("strict")
def check_a_remote_copy_one_way():
    def one_way(source, target, *semaphores):
        row = jax.lax.axis_index("x")

        @pl.when(row == 0)
        def _():
            to_next_row(source, target, *semaphores).start()
            to_next_row(source, target, *semaphores).wait_send()
            pltpu.sync_copy(source, target)

        pl.when(row == 1)(lambda: to_next_row(source, target, *semaphores).wait_recv())

    close(exchange(one_way), np.tile(X[: len(X) // 2], (2, 1)))


def uneven(*refs):
    pl.loop(0, jax.lax.axis_index("x"))(lambda _: to_next_row(*refs).start())


def relay(*refs):
    pl.when(jax.lax.axis_index("x") == 1)(lambda: to_next_row(*refs).wait_recv())
    to_next_row(*refs).start()


run_checks(globals())
# A kernel whose devices are out of step halts the slice, so a job can try only one, at its end.
for name in sys.argv[1:]:
    print(f"wrong numbers: {np.asarray(exchange(globals()[name]).addressable_data(0))}")
