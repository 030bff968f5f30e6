"""The checks for PyTorch: torch_xla's own calls, and torch.distributed for TorchTPU or the CPU."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

from . import suite
from .suite import expect


class _Xla:
    def __init__(self) -> None:
        from torch_xla import runtime
        from torch_xla.core import xla_model

        self._model: Any = xla_model
        self.device = torch.device(xla_model.torch_xla._XLAC._xla_get_default_device())
        self.platform: str = xla_model.xla_device_hw(self.device)
        self.rank: int = runtime.global_ordinal()
        self.size: int = runtime.world_size()

    def barrier(self) -> None:
        self._model.rendezvous("barrier")

    def all_reduce(self, value: Any) -> Any:
        return self._model.all_reduce("sum", value)

    def all_gather(self, value: Any) -> Any:
        return self._model.all_gather(value)

    def reduce_scatter(self, value: Any) -> Any:
        return self._model.reduce_scatter("sum", value, 1.0, 0, self.size)

    def broadcast(self, value: Any, root: int) -> Any:
        self._model.collective_broadcast([value], root)
        return value

    def load(self, loader: Any) -> Iterable[Any]:
        from torch_xla.distributed.parallel_loader import MpDeviceLoader

        batches: Iterable[Any] = MpDeviceLoader(loader, self.device)
        return batches

    def step(self, optimizer: Any) -> None:
        self._model.optimizer_step(optimizer, barrier=True)


class _Distributed:
    def __init__(self, platform: str) -> None:
        torch.distributed.init_process_group("tpu_dist" if platform == "tpu" else "gloo")
        self.device = torch.device(platform)
        self.platform = torch.ones(1, device=self.device).device.type
        self.rank: int = torch.distributed.get_rank()
        self.size: int = torch.distributed.get_world_size()

    def barrier(self) -> None:
        torch.distributed.barrier()

    def all_reduce(self, value: Any) -> Any:
        total = value.clone()
        torch.distributed.all_reduce(total)
        return total

    def all_gather(self, value: Any) -> Any:
        parts = [torch.empty_like(value) for _ in range(self.size)]
        torch.distributed.all_gather(parts, value)
        return torch.cat(parts)

    def reduce_scatter(self, value: Any) -> Any:
        part = value.new_empty(len(value) // self.size)
        torch.distributed.reduce_scatter_tensor(part, value)
        return part

    def broadcast(self, value: Any, root: int) -> Any:
        torch.distributed.broadcast(value, root)
        return value

    def load(self, loader: Iterable[Any]) -> Iterable[Any]:
        return ([column.to(self.device) for column in batch] for batch in loader)

    def step(self, optimizer: Any) -> None:
        for parameter in optimizer.param_groups[0]["params"]:
            parameter.grad = self.all_reduce(parameter.grad) / self.size
        optimizer.step()


class TorchSuite(suite.Suite):
    group: _Xla | _Distributed

    def _put(self, values: Any) -> Any:
        return torch.tensor(np.asarray(values, np.float32)).to(self.group.device)

    def devices(self) -> str:
        is_xla = self.platform == "tpu" and importlib.util.find_spec("torch_xla")
        group = self.group = _Xla() if is_xla else _Distributed(self.platform)
        self.expect_devices(group.platform, group.size)
        expect("the ranks", group.all_gather(self._put([group.rank])).cpu(), range(group.size))
        return f"world size {group.size} on {group.platform.upper()}, torch {torch.__version__}"

    def arithmetic(self) -> str:
        a, b = suite.random_floats(self.group.rank, 2, 64, 64)
        x, y = self._put(a), self._put(b)
        expect("a sum", (x + y).cpu(), a + b, 1e-6)
        expect("tanh", x.tanh().cpu(), np.tanh(a), 1e-3)
        error = expect("a matrix product", (x @ y).cpu(), a @ b, suite.MATMUL_TOLERANCE)
        return f"sum, tanh and matrix product agree with the CPU (within {error:.1e})"

    def is_last(self) -> bool:
        return self.group.rank == self.group.size - 1

    def wait_for_everyone(self) -> None:
        self.group.barrier()

    def collectives(self) -> str:
        group = self.group
        table = np.arange(group.size**2).reshape(group.size, group.size) % 251
        row = table[group.rank]
        expect("all-reduce", group.all_reduce(self._put(row)).cpu(), table.sum(0))
        expect("all-gather", group.all_gather(self._put(row)).cpu(), table.ravel())
        scattered = group.reduce_scatter(self._put(row)).cpu()
        expect("reduce-scatter", scattered, [table.sum(0)[group.rank]])
        expect("broadcast", group.broadcast(self._put(row), group.size - 1).cpu(), table[-1])
        return "all-reduce, all-gather, reduce-scatter and broadcast are exact"

    def _batches(self, *columns: Any, shuffle: bool) -> Iterable[Any]:
        data = TensorDataset(*map(torch.tensor, columns))
        sampler: Any = DistributedSampler(data, self.group.size, self.group.rank, shuffle)
        return self.group.load(DataLoader(data, suite.ROWS_PER_DEVICE, sampler=sampler))

    def data_sharding(self) -> str:
        samples = np.arange(2 * suite.ROWS_PER_DEVICE * self.group.size, dtype=np.float32)
        batches = self._batches(samples, shuffle=True)
        seen = torch.cat([self.group.all_gather(batch).cpu() for (batch,) in batches])
        expect("the samples of one epoch", seen.sort().values, samples)
        return f"each of {len(samples)} samples went to exactly one rank"

    def training(self) -> str:
        inputs, targets = suite.training_data(self.group.size)
        weights = torch.nn.Parameter(self._put(np.zeros(suite.FEATURES)))
        optimizer = torch.optim.SGD([weights], suite.LEARNING_RATE)
        rows = inputs.reshape(-1, suite.FEATURES)
        for x, y in self._batches(rows, targets.ravel(), shuffle=False):
            optimizer.zero_grad()
            (x @ weights - y).square().mean().backward()
            self.group.step(optimizer)
        return suite.compare_with_baseline(self.group.size, weights.detach().cpu())


if __name__ == "__main__":
    TorchSuite().run()
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
