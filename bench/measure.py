"""Takes turns between contenders, so that a change in the machine's load falls on all of them."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

SLICERUN = str(Path(os.environ.get("SLICERUN", "build/bin/slicerun")).resolve())


def environment(folder):
    """Leaves out whatever would point at a TPU, a scheduler or a config."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return {"PATH": path, "HOME": str(folder)}


def timed(command, folder, **variables):
    started = time.perf_counter()
    result = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env={**environment(folder), **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    seconds = time.perf_counter() - started
    if result.returncode != 0:
        sys.exit(f"{command[0]} ended with status {result.returncode}:\n{result.stderr}")
    return seconds


def interleave(contenders, rounds):
    """{name: samples}, after one round that is not counted. The order alternates."""
    samples = {name: [] for name in contenders}
    for number in range(rounds + 1):
        for name in list(contenders)[:: -1 if number % 2 else 1]:
            samples[name].append(contenders[name]())
    return {name: values[1:] for name, values in samples.items()}


def seconds(samples):
    return f"{statistics.median(samples):.3f} s ({min(samples):.3f}-{max(samples):.3f})"


def goal(text, is_met):
    return f"goal: {text}: {'met' if is_met else 'MISSED'}"
