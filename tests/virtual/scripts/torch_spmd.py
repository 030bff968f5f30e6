"""torch_xla's SPMD mode, with one process per host, against PyTorch on the CPU."""

import copy

import numpy as np
import torch
import torch_xla
import torch_xla.distributed.spmd as xs
import torch_xla.runtime as xr
from checks import run_checks

xr.use_spmd()
DEVICE = torch_xla.device()
COUNT = xr.global_runtime_device_count()
MESH = xs.Mesh(np.arange(COUNT), (2, COUNT // 2), ("data", "model"))
torch.manual_seed(0)


def gathered(tensor):
    """A host can read only the shards that it holds."""
    torch_xla.sync(wait=True)
    whole = tensor.detach() + 0
    xs.mark_sharding(whole, MESH, (None,) * whole.dim())
    torch_xla.sync(wait=True)
    return whole.cpu()


def check_shards():
    rows = torch.arange(COUNT * 3.0).reshape(COUNT, 3)
    doubled = xs.mark_sharding(rows.to(DEVICE), MESH, (("data", "model"), None)).global_tensor * 2
    torch_xla.sync(wait=True)
    shards = xs.XLAShardedTensor(doubled).local_shards
    assert len(shards) == xr.addressable_runtime_device_count()
    for shard in shards:
        assert shard.data.shape == (1, 3)
        torch.testing.assert_close(shard.data, rows[tuple(shard.indices)] * 2)


def check_uneven_shards():
    rows = torch.arange(2.0 * COUNT + 2).reshape(-1, 2)
    sharded = xs.mark_sharding(rows.to(DEVICE), MESH, (("data", "model"), None)).global_tensor
    sharded.mul_(2)
    torch.testing.assert_close(gathered(sharded), rows * 2)


def check_training():
    reference = torch.nn.Sequential(torch.nn.Linear(8, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))
    model = copy.deepcopy(reference).to(DEVICE)
    xs.mark_sharding(model[0].weight, MESH, ("model", None))
    xs.mark_sharding(model[2].weight, MESH, (None, "model"))
    inputs = torch.randn(16, 8)
    sharded = inputs.to(DEVICE)
    xs.mark_sharding(sharded, MESH, ("data", None))

    for network, batch in (reference, inputs), (model, sharded):
        optimizer = torch.optim.SGD(network.parameters(), lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            network(batch).square().mean().backward()
            optimizer.step()
            torch_xla.sync(wait=True)
    for trained, expected in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(gathered(trained), expected.detach())


print(f"{COUNT} devices")
run_checks(globals())
