"""From launch until every rank has trained one step on a virtual v3-8, against Accelerate."""

import re
import subprocess
import time

from measure import SLICERUN, environment, goal

DEVICES = 8
SCRIPT = """
import os, time
import torch
import torch_xla
from accelerate import Accelerator

def main():
    accelerator = Accelerator()
    model = torch.nn.Linear(64, 64)
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), lr=0.1))
    loss = model(torch.ones(8, 64, device=accelerator.device)).square().mean()
    accelerator.backward(loss)
    optimizer.step()
    torch_xla.sync(wait=True)
    os.write(1, b"loss %f at %f\\n" % (loss.item(), time.time()))
    accelerator.wait_for_everyone()
"""
OURS = ["launch", "--virtual", "v3-8"]
THEIRS = ["exec", "--virtual", "v3-8", "--", "accelerate", "launch", "--tpu"]
THEIRS += ["--num_processes", str(DEVICES), "--main_training_function", "main"]


def measure(arguments, folder):
    """Each run has a new home, and so no compiled program from an earlier one."""
    folder.mkdir()
    (folder / "train.py").write_text(SCRIPT)
    command = [SLICERUN, *arguments, "train.py"]
    started = time.time()
    job = subprocess.run(
        command, cwd=folder, env=environment(folder), capture_output=True, text=True, timeout=300
    )
    times = re.findall(r"loss [\d.]+ at ([\d.]+)", job.stdout)
    assert (job.returncode, len(times)) == (0, DEVICES), job.stderr
    return max(map(float, times)) - started


def run(folder):
    measure(OURS, folder / "warm-up")
    ours, theirs = measure(OURS, folder / "ours"), measure(THEIRS, folder / "theirs")
    print(f"slicerun launch    {ours:5.1f} s\naccelerate launch  {theirs:5.1f} s")
    print(goal(f"2 times faster than Accelerate; it is {theirs / ours:.1f}", theirs >= 2 * ours))
