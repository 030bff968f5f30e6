"""An Accelerate job of four ranks that goes wrong in each way that its arguments name."""

import os
import signal
import sys
import time
from pathlib import Path

import torch
from accelerate import Accelerator

accelerator = Accelerator()
rank = accelerator.process_index


def step():
    accelerator.reduce(torch.ones(2, device=accelerator.device)).sum().item()


def read_slowly():
    while not Path("go-on").exists():
        time.sleep(0.5)


step()
for way in sys.argv[1:]:
    if way == "elsewhere" and rank == 2:
        read_slowly()
    if way == "stopped" and rank == 3:
        os.kill(os.getpid(), signal.SIGSTOP)
    if way == "main" and accelerator.is_main_process:
        accelerator.gather(torch.ones(3, device=accelerator.device)).sum().item()
    if way == "uneven":
        for _ in range(1 if rank == 1 else 3):
            step()
    else:
        step()
