"""A torch_xla loop in which one rank reads its loss at every step, and one changes its shapes.

Every rank logs now and then, evaluates and saves, which is healthy.
"""

import sys

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.runtime as xr

STEPS = 20
READER, RESHAPER = map(int, sys.argv[1:3])


def main():
    device, rank = torch_xla.device(), xr.global_ordinal()
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Tanh(), torch.nn.Linear(4, 1))
    model.to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in range(STEPS):
        # None of its shapes is its neighbour's, or the two threads would race to compile that one.
        batch = torch.ones(3 + step % 12 if rank == RESHAPER else 2, 4).to(device)
        optimizer.zero_grad()
        loss = model(batch).square().mean()
        loss.backward()
        if rank == READER:
            loss.item()
        xm.optimizer_step(optimizer)
        torch_xla.sync()
        if step % 10 == 0:
            loss.item()

    with torch.no_grad():
        for _ in range(2 * STEPS):
            model(torch.ones(2, 4).to(device)).sum().item()
    for parameter in model.parameters():
        parameter.cpu()


if __name__ == "__main__":
    main()
