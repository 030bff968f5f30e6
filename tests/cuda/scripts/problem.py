"""A model and its data, and the weights that one process reaches with them on the CPU."""

import json

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

BATCH = 8


def make_model():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 2))


def make_data():
    generator = torch.Generator().manual_seed(1)
    return TensorDataset(*(torch.randn(3 * BATCH, n, generator=generator) for n in (4, 2)))


def flatten(weights):
    return torch.cat([weight.detach().cpu().flatten() for weight in weights])


def report(name, weights):
    model = make_model()
    start = flatten(model.parameters())
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
    for inputs, targets in DataLoader(make_data(), BATCH):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(inputs), targets).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
    wanted = flatten(model.parameters())
    error = (flatten(weights) - wanted).norm() / (wanted - start).norm()
    print("RESULT", json.dumps({name: error.item()}))
