"""What the repairs cost an Accelerate script: waits for the device in a step, and time to start."""

import json
import subprocess
from pathlib import Path
from statistics import median

from measure import SLICERUN, environment, goal

TABLE = Path(__file__).resolve().parent.parent / "python/slicerun/_repairs/table.json"
ROUNDS = 5
# Torch_xla waits for the device only to fetch a value, or when it is told to.
STEPS = """
import torch, torch_xla
from accelerate import Accelerator
from torch_xla.debug import metrics

accelerator = Accelerator()
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.BatchNorm1d(8), torch.nn.Dropout())
optimizer = torch.optim.SGD(model.parameters(), 0.01)
loader = torch.utils.data.DataLoader(torch.randn(200, 8), 4)
model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
told, wait = [], torch_xla._XLAC._xla_wait_device_ops
torch_xla._XLAC._xla_wait_device_ops = lambda *a, **k: told.append(wait(*a, **k))

def waits():
    return len(told) + (metrics.metric_data("TransferFromDeviceTime") or [0])[0]

counts = []
for x in loader:
    accelerator.backward(model(x).square().mean())
    accelerator.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
    counts.append(waits())
model[0].bias.sum().item()
assert waits() > counts[-1]
print((counts[-1] - counts[0]) / (len(counts) - 1))
"""
# The imports take seconds and vary by more than the goal, so the repairs are installed after them.
START = """
import os, time
import accelerate, torch_xla
from transformers import Trainer
from _slicerun._repairs import installer

del os.environ["SLICERUN_SKIP_REPAIRS"]
installer._rows.cache_clear()
installer.installed_version.cache_clear()
kinds = list(installer.enabled)
installer.enabled.clear()
started = time.perf_counter()
for kind in kinds:
    installer.enable(kind)
print(time.perf_counter() - started, sum(map(len, installer.enabled.values())))
"""


def launch(folder, script, *flags):
    (folder / "script.py").write_text(script)
    command = [SLICERUN, "launch", "--virtual", "v4-8", "--local-ranks-filter", "0", *flags]
    job = subprocess.run(
        [*command, "script.py"], cwd=folder, env=environment(folder), capture_output=True, text=True
    )
    assert job.returncode == 0, job.stderr
    return job.stdout.split()


def run(folder):
    rows = json.loads(TABLE.read_text())
    unrepaired = "--skip-repairs", ",".join(r["name"] for r in rows if "needed_by" not in r)
    waits = [float(launch(folder, STEPS, "--num_processes", "2", *f)[-1]) for f in ((), unrepaired)]
    print(f"waits for the device in a step: {waits[0]:g} with the repairs, {waits[1]:g} without")
    print(goal("the repairs add no wait", waits[0] <= waits[1]))
    starts = [
        launch(folder, START, "--num_processes", "1", *unrepaired)[-2:] for _ in range(ROUNDS)
    ]
    milliseconds = 1000 * median(float(seconds) for seconds, _ in starts)
    print(goal(f"under 100 ms for {starts[0][1]} repairs; {milliseconds:.0f}", milliseconds < 100))
