"""Compares DDP with one process on the whole batch. Then all wait for rank 1, which never comes."""

import copy
import socket
import time

import torch
import torch.distributed as dist


def train(model, inputs, targets):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(20):
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(model(inputs), targets).backward()
        optimizer.step()
    return list(model.parameters())


dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
torch.manual_seed(0)
inputs, targets = torch.randn(8 * size, 4), torch.randn(8 * size, 1)
alone = torch.nn.Linear(4, 1)
shared = torch.nn.parallel.DistributedDataParallel(copy.deepcopy(alone))
torch.testing.assert_close(
    train(shared, inputs[rank::size], targets[rank::size]), train(alone, inputs, targets)
)
print(f"rank {rank} of {size} on {socket.gethostname()} matches", flush=True)

if rank == 1:
    time.sleep(900)
dist.barrier()
