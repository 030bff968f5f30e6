"""An xmp.spawn script that trains. Given a folder, it waits until two jobs hold their chips."""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.distributed.xla_multiprocessing as xmp
import torch_xla.runtime as xr


def meet_other_job(folder):
    (folder / os.environ["TPU_VISIBLE_CHIPS"]).touch()
    while len(list(folder.iterdir())) < 4:
        time.sleep(0.1)


def train(rank):
    weight = torch.zeros((), device=torch_xla.device(), requires_grad=True)
    optimizer = torch.optim.SGD([weight], lr=0.5)
    if sys.argv[1:]:
        meet_other_job(Path(sys.argv[1]))
    for _ in range(2):
        optimizer.zero_grad()
        ((weight - rank) ** 2).backward()
        xm.optimizer_step(optimizer, barrier=True)
    place = {"world": xr.world_size(), "chip": os.environ["TPU_VISIBLE_CHIPS"]}
    print("RESULT", json.dumps({**place, "weight": weight.item()}) + "\n", end="")


if __name__ == "__main__":
    xmp.spawn(train)
