"""The checks for JAX."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from . import suite
from .suite import expect

_AXIS = "devices"


class JaxSuite(suite.Suite):
    mesh: Mesh

    def _shard(self, table: Any) -> jax.Array:
        """Splits the first axis. Each process supplies only its own devices' part."""
        sharding = NamedSharding(self.mesh, PartitionSpec(_AXIS))
        return jax.make_array_from_callback(table.shape, sharding, lambda index: table[index])

    def _fetch(self, array: jax.Array) -> Any:
        everywhere = NamedSharding(self.mesh, PartitionSpec())
        return np.asarray(jax.jit(lambda x: x, out_shardings=everywhere)(array))

    def _on_each_device(self, function: Callable[[jax.Array], jax.Array], table: Any) -> Any:
        if hasattr(jax, "shard_map"):
            shard_map = jax.shard_map
        else:
            from jax.experimental.shard_map import shard_map  # type: ignore[no-redef]
        spec = PartitionSpec(_AXIS)
        mapped = shard_map(function, mesh=self.mesh, in_specs=spec, out_specs=spec)
        return self._fetch(jax.jit(mapped)(self._shard(table)))

    def devices(self) -> str:
        if self.platform == "tpu":
            jax.distributed.initialize()
        else:
            address = f"{os.environ['MASTER_ADDR']}:{os.environ['MASTER_PORT']}"
            jax.distributed.initialize(address, self.world_size, int(os.environ["RANK"]))
        self.expect_devices(jax.default_backend(), jax.device_count())
        self.mesh = Mesh(np.array(jax.devices()), (_AXIS,))
        kind = jax.devices()[0].device_kind
        return f"world size {jax.device_count()} on {kind}, JAX {jax.__version__}"

    def arithmetic(self) -> str:
        error = 0.0
        for device in jax.local_devices():
            a, b = suite.random_floats(device.id, 2, 64, 64)
            x, y = jax.device_put((a, b), device)
            expect(f"a sum on {device}", x + y, a + b, 1e-6)
            expect(f"tanh on {device}", jnp.tanh(x), np.tanh(a), 1e-3)
            error = max(
                error, expect(f"a product on {device}", x @ y, a @ b, suite.MATMUL_TOLERANCE)
            )
        return f"sum, tanh and matrix product agree with the CPU (within {error:.1e})"

    def is_last(self) -> bool:
        return bool(jax.process_index() == jax.process_count() - 1)

    def wait_for_everyone(self) -> None:
        multihost_utils.sync_global_devices("barrier")

    def collectives(self) -> str:
        size = self.world_size
        table = (np.arange(size**2).reshape(size, size) % 251).astype(np.float32)
        ring = [(i, (i + 1) % size) for i in range(size)]
        cases: dict[str, tuple[Callable[[Any], Any], Any]] = {
            "all-reduce": (lambda x: jax.lax.psum(x, _AXIS), np.tile(table.sum(0), (size, 1))),
            "all-gather": (
                lambda x: jax.lax.all_gather(x[0, 0], _AXIS),
                np.tile(table[:, 0], size),
            ),
            "reduce-scatter": (lambda x: jax.lax.psum_scatter(x[0], _AXIS)[None], table.sum(0)),
            "permute": (lambda x: jax.lax.ppermute(x, _AXIS, ring), np.roll(table, 1, 0)),
        }
        for name, (function, wanted) in cases.items():
            expect(name, self._on_each_device(function, table), wanted)
        return "all-reduce, all-gather, reduce-scatter and permute are exact"

    def data_sharding(self) -> str:
        samples = np.arange(suite.ROWS_PER_DEVICE * self.world_size, dtype=np.float32)
        batch = self._shard(samples)
        for shard in batch.addressable_shards:
            expect(f"the rows on {shard.device}", len(shard.data), suite.ROWS_PER_DEVICE)
        expect("the gathered batch", self._fetch(batch), samples)
        return f"each of {len(samples)} samples went to exactly one device"

    def training(self) -> str:
        def descend(weights: jax.Array, x: jax.Array, y: jax.Array) -> Any:
            gradient = jax.grad(lambda w: jnp.mean((x @ w - y) ** 2))(weights)
            return weights - suite.LEARNING_RATE * gradient

        step = jax.jit(descend)
        weights = jnp.zeros(suite.FEATURES)
        for inputs, targets in zip(*suite.training_data(self.world_size)):
            weights = step(weights, self._shard(inputs), self._shard(targets))
        return suite.compare_with_baseline(self.world_size, self._fetch(weights))


if __name__ == "__main__":
    JaxSuite().run()
