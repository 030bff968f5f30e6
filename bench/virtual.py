"""A training step on the virtual TPU beside JAX's own CPU devices, and transfers to and from it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import partial
from math import isclose
from pathlib import Path
from statistics import median

from measure import SLICERUN, environment, goal, interleave

SCRIPT = Path(__file__).with_name("virtual_steps.py")
ROUNDS = 5
DEVICES = 4
# Width of the layers, rows of the batch on each device, and steps in a round on one device.
SIZES = {"small": (64, 32, 400), "medium": (256, 256, 40), "large": (512, 512, 8)}


@contextmanager
def contender(folder, name, launcher, **variables):
    """Gives a function that sends the script an order, and returns the numbers of its answer."""
    os.mkfifo(folder / name)
    with (
        subprocess.Popen(
            [*launcher, SCRIPT, name],
            cwd=folder,
            env={**environment(folder), **variables},
            stdout=subprocess.PIPE,
            text=True,
        ) as job,
        open(os.open(folder / name, os.O_RDWR), "w") as orders,  # never waits for the reader
    ):

        def ask(*words):
            print(*words, file=orders, flush=True)
            return list(map(float, job.stdout.readline().split())) or sys.exit(f"{name} has ended")

        yield ask


def compare_steps(contenders, devices, size):
    width, rows, count = SIZES[size]
    order = "steps", devices, width, rows, max(2, count // devices)
    samples = interleave({name: partial(ask, *order) for name, ask in contenders.items()}, ROUNDS)
    assert isclose(samples["virtual"][0][1], samples["cpu"][0][1], rel_tol=1e-3), "losses differ"
    virtual, cpu = (median(s[0] for s in samples[name]) * 1e3 for name in ("virtual", "cpu"))
    text = f"{size} step (width {width}, {rows} rows) on {devices}: {virtual:.3f} ms against"
    ratio, limit = virtual / cpu, 1.3 if cpu <= 1 else 1.1
    print(goal(f"{text} {cpu:.3f} ms, {ratio:.2f} times; at most {limit}", ratio <= limit))


def compare_types(virtual, name, *order):
    samples = interleave({bits: partial(virtual, *order, bits) for bits in (16, 32)}, ROUNDS)
    narrow, wide = (median(s[0] for s in samples[bits]) * 1e3 for bits in (16, 32))
    text = f"{name} in bfloat16: {narrow:.3f} ms against {wide:.3f} ms in float32"
    print(goal(f"{text}, {narrow / wide:.2f} times; at most 2", narrow <= 2 * wide))


def time_transfers(virtual):
    samples = interleave({"virtual": partial(virtual, "transfers")}, ROUNDS)["virtual"]
    for way, rates in zip(("to", "from"), zip(*samples, strict=True), strict=True):
        text = f"128 MiB {way} a device at {min(rates) / 1e9:.2f} to {max(rates) / 1e9:.2f} GB/s"
        print(goal(f"{text}; always over 4", min(rates) > 4e9))


def run(folder):
    launcher = [SLICERUN, "launch", "--quiet", "--virtual", f"v4-{2 * DEVICES}"]
    on_cpu = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(DEVICES)}
    with (
        contender(folder, "virtual", launcher) as virtual,
        contender(folder, "cpu", [sys.executable], **on_cpu) as cpu,
    ):
        for devices in 1, DEVICES:
            for size in SIZES:
                compare_steps({"virtual": virtual, "cpu": cpu}, devices, size)
        for size, (width, rows, count) in SIZES.items():
            compare_types(virtual, f"{size} step", "steps", 1, width, rows, count)
        compare_types(virtual, "a loop of updates", "updates")
        time_transfers(virtual)
