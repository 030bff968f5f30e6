"""Trains for a few steps, and reports all that could tell a forked worker from a fresh one."""

import json
import os
import random
import sys

import fsspec  # noqa: F401
import numpy as np
import numpy.random
import torch
import torch_xla
from accelerate import Accelerator

draws = [random.random(), np.random.rand(), torch.rand(1, dtype=torch.float64).item()]
accelerator = Accelerator()
torch.manual_seed(0)
inputs = torch.randn(64, 3)
model = torch.nn.Linear(3, 1)
model, optimizer, loader = accelerator.prepare(
    model,
    torch.optim.SGD(model.parameters(), lr=0.1),
    torch.utils.data.DataLoader(inputs, batch_size=4),
)
losses = []
for batch in loader:
    optimizer.zero_grad()
    loss = (model(batch) - batch.sum(1, keepdim=True)).square().mean()
    accelerator.backward(loss)
    optimizer.step()
    torch_xla.sync()
    losses.append(loss.item())

same = {
    "rank": accelerator.process_index,
    "losses": losses,
    "argv": sys.argv,
    "path": [folder for folder in sys.path if "/tmp" not in folder[-12:]],  # torch adds one
    "threads": torch.get_num_threads(),
    "variables": {
        name: value
        for name, value in os.environ.items()
        if name.startswith(("TPU_", "CLOUD_", "PJRT_", "XLA_", "LIBTPU_")) or "RANK" in name
    },
}
print("RESULT", json.dumps({"same": same, "draws": draws, "address": id(torch)}))
