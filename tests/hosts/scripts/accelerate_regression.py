"""Fits a line with Accelerate, and compares it with plain PyTorch on the same global batches."""

import copy
import json
import os

import torch
from accelerate import Accelerator
from torch.utils.data import DataLoader, TensorDataset

BATCH, STEPS = 4, 6


def train(model, optimizer, loader, backward):
    for inputs, targets in loader:
        optimizer.zero_grad()
        backward(torch.nn.functional.mse_loss(model(inputs), targets))
        optimizer.step()
    return model.weight.detach().cpu()


def main():
    accelerator = Accelerator()
    global_batch = BATCH * accelerator.num_processes
    torch.manual_seed(0)
    inputs = torch.randn(STEPS * global_batch, 3)
    data = TensorDataset(inputs, inputs @ torch.tensor([[1.0], [-2.0], [3.0]]))
    alone = torch.nn.Linear(3, 1)
    shared = copy.deepcopy(alone).to(accelerator.device)

    def parts(model, batch):
        return model, torch.optim.SGD(model.parameters(), lr=0.2), DataLoader(data, batch)

    expected = train(*parts(alone, global_batch), torch.Tensor.backward)
    weights = train(*accelerator.prepare(*parts(shared, BATCH)), accelerator.backward)
    result = {
        "rank": accelerator.process_index,
        "device": accelerator.device.type,
        "home": os.environ["HOME"],
        "error": float((weights - expected).abs().max()),
    }
    print("RESULT", json.dumps(result))
