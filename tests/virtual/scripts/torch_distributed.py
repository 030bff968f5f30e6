"""torch.distributed on the `xla` backend, with DistributedDataParallel against one process."""

import copy

import torch
import torch.distributed as dist
import torch_xla
import torch_xla.distributed.xla_backend
from torch.nn.parallel import DistributedDataParallel


def check_collectives(rank, world, device):
    value = torch.tensor([rank + 1.0]).to(device)
    gathered = torch.zeros(world).to(device)
    dist.all_gather_into_tensor(gathered, value)
    assert gathered.tolist() == list(range(1, world + 1))
    dist.broadcast(value, src=2)
    dist.all_reduce(value)
    assert value.item() == 3 * world


def check_send_and_receive(rank, device):
    value = torch.tensor([rank + 0.5]).to(device)
    if rank == 3:
        dist.send(value, dst=1)
    elif rank == 1:
        dist.recv(value, src=3)
    assert value.item() == (3.5 if rank == 1 else rank + 0.5)


def check_data_parallel(rank, world, device):
    torch.manual_seed(0)
    reference, inputs = torch.nn.Linear(4, 3), torch.randn(world, 5, 4)
    model = DistributedDataParallel(copy.deepcopy(reference).to(device))
    reference(inputs).square().mean().backward()
    model(inputs[rank].to(device)).square().mean().backward()
    torch_xla.sync()
    torch.testing.assert_close(model.module.weight.grad.cpu(), reference.weight.grad)


def main(_index):
    dist.init_process_group("xla", init_method="xla://")
    rank, world, device = dist.get_rank(), dist.get_world_size(), torch_xla.device()
    check_collectives(rank, world, device)
    torch_xla.sync()
    check_send_and_receive(rank, device)
    torch_xla.sync()
    check_data_parallel(rank, world, device)
    print(f"rank {rank} of {world} passed")


if __name__ == "__main__":
    torch_xla.launch(main)
