"""Eager steps of DDP, which go on from a checkpoint after a preemption."""

import json
import os
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel

STEPS, SAVED_AFTER = 14, 2
CHECKPOINT = Path("saved.pt")


def train(model, inputs, steps):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(steps):
        optimizer.zero_grad()
        model(inputs).square().mean().backward()
        optimizer.step()


def flat(model):
    return torch.cat([p.detach().cpu().flatten() for p in model.parameters()])


def make():
    torch.manual_seed(0)
    layers = [torch.nn.Linear(4, 4), torch.nn.Tanh()] * 24  # many launches of a few programs
    return torch.nn.Sequential(*layers), torch.randn(2, 3, 4)


dist.init_process_group("tpu_dist")
store = Path(f"/dev/shm/torch_tpu_pg_store_{os.getppid()}")
print("STORE", store, store.exists(), flush=True)
model, inputs = make()
is_resumed = CHECKPOINT.exists()
if is_resumed:
    model.load_state_dict(torch.load(CHECKPOINT))
wrapped = DistributedDataParallel(model.to("tpu"))
own_inputs = inputs[dist.get_rank()].to("tpu")
train(wrapped, own_inputs, STEPS - SAVED_AFTER if is_resumed else SAVED_AFTER)
if not is_resumed:
    state = {name: value.cpu() for name, value in model.state_dict().items()}
    if dist.get_rank() == 0:
        torch.save(state, CHECKPOINT)
        print("checkpoint written", flush=True)
    time.sleep(600)

found = flat(model)
reference, inputs = make()
for _ in range(STEPS):  # without an optimizer, whose steps the tracer would count
    reference.zero_grad()
    reference(inputs).square().mean().backward()
    with torch.no_grad():
        for parameter in reference.parameters():
            parameter.sub_(0.1 * parameter.grad)
error = (found - flat(reference)).abs().max().item()
print("RESULT", json.dumps({"error": error, "import": hash("the same only in forks")}))
