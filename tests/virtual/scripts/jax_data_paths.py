"""Checks the ways that data moves, on four devices, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np
from checks import run_checks
from jax import lax
from jax.sharding import Mesh, PartitionSpec

jax.config.update("jax_enable_x64", True)
RANDOM = np.random.default_rng(0)


def on_each_device(function, arrays):
    """Every array, and every result, has a leading axis over the devices."""

    def on_one(blocks):
        return jax.tree.map(lambda y: y[None], [function(block[0]) for block in blocks])

    mesh, split = Mesh(jax.devices(), "i"), PartitionSpec("i")
    mapped = jax.shard_map(on_one, mesh=mesh, in_specs=(split,), out_specs=split, check_vma=False)
    return jax.jit(mapped)(arrays)


def check_sums():
    def reduce(x):
        pieces = lax.psum_scatter(x, "i", scatter_dimension=1, tiled=True)
        return lax.psum(x, "i"), pieces, lax.pmax(x, "i")

    types = np.float32, np.float64, np.int32, np.int64, np.int8, jnp.bfloat16
    arrays = [RANDOM.integers(-30, 30, (4, 3, 8, 701)).astype(dtype) for dtype in types]
    for x, (total, pieces, largest) in zip(arrays, on_each_device(reduce, arrays), strict=True):
        assert np.array_equal(total, [x.sum(0)] * 4), x.dtype
        assert np.array_equal(pieces, np.split(x.sum(0), 4, 1)), x.dtype
        assert np.array_equal(largest, [x.max(0)] * 4), x.dtype


def check_moves():
    def move(x):
        gathered = lax.all_gather(x, "i", axis=1, tiled=True)
        return gathered, lax.ppermute(x, "i", [(0, 1), (1, 3)]), lax.all_to_all(x, "i", 0, 0)

    types = np.float32, np.bool_, jnp.bfloat16, jnp.int4
    arrays = [RANDOM.integers(-8, 8, (4, 4, 3, 5)).astype(dtype) for dtype in types]
    for x, (gathered, permuted, swapped) in zip(arrays, on_each_device(move, arrays), strict=True):
        zeros = np.zeros_like(x[0])
        assert np.array_equal(gathered, [np.concatenate(x, 1)] * 4), x.dtype
        assert np.array_equal(permuted, [zeros, x[0], zeros, x[1]]), x.dtype
        assert np.array_equal(swapped, x.swapaxes(0, 1)), x.dtype


def check_transfers():
    """Sizes around those at which an array leaves the socket, fills a slot and laps the ring."""
    sizes = 0, 65535, 65536, 1 << 19, (1 << 19) + 1, 3, (5 << 20) + 7
    arrays = [RANDOM.integers(0, 256, size, np.uint8) for size in sizes]
    for sent, back in zip(arrays, jax.device_get(jax.device_put(arrays)), strict=True):
        assert np.array_equal(sent, back), sent.size


def check_bfloat16_is_updated_in_place():
    def fill(cache, rows):
        def write(index, cache):
            cache = lax.dynamic_update_slice(cache, rows[index][None], (index, 0 * index))
            return cache.at[jnp.array([40, 50]) + index].set(-rows[index])

        return lax.fori_loop(0, len(rows), write, cache)

    cache = np.ones((4096, 64), jnp.bfloat16)
    rows = RANDOM.normal(size=(5, 64)).astype(jnp.bfloat16)
    compiled = jax.jit(fill).lower(cache, rows).compile()
    expected = cache.copy()
    expected[:5], expected[40:45], expected[50:55] = rows, -rows, -rows
    assert np.array_equal(compiled(cache, rows), expected)
    assert compiled.memory_analysis().temp_size_in_bytes < 2 * cache.nbytes, "it was widened"


run_checks(globals())
