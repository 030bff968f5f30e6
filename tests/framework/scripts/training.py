"""Collectives and a few steps of DDP under TorchTPU, with the same steps on the CPU beside them."""

import copy
import json

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def collectives(device, rank, size):
    def own():
        return torch.tensor([rank + 1.0], device=device)

    total, sent, scattered = own(), own(), own()
    gathered = torch.empty(size, device=device)
    exchanged = torch.empty(size, device=device)
    row = torch.arange(float(size), device=device) + 10 * rank
    dist.all_reduce(total)
    dist.broadcast(sent, src=1)
    dist.all_gather_into_tensor(gathered, own())
    dist.reduce_scatter_tensor(scattered, row)
    dist.all_to_all_single(exchanged, row)
    dist.barrier()
    return [t.cpu().tolist() for t in (total, sent, gathered, scattered, exchanged)]


def train(model, inputs):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()
    return torch.cat([p.detach().cpu().flatten() for p in model.parameters()])


def training_error(device, rank, size):
    torch.manual_seed(0)
    model, inputs = torch.nn.Linear(4, 2), torch.randn(size, 3, 4)
    wanted = train(copy.deepcopy(model), inputs)
    found = train(DistributedDataParallel(model.to(device)), inputs[rank].to(device))
    return (found - wanted).abs().max().item()


def main():
    dist.init_process_group("tpu_dist")
    place = torch.device("tpu"), dist.get_rank(), dist.get_world_size()
    result = {
        "rank": dist.get_rank(),
        "collectives": collectives(*place),
        "error": training_error(*place),
    }
    print("RESULT", json.dumps(result))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
