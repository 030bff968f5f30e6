"""Takes turns between contenders, so that a change in the machine's load falls on all of them."""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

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


class Cost(NamedTuple):
    wall: float
    cpu: float  # of the whole tree of processes


def cost(command, folder, output=subprocess.DEVNULL):
    """For commands of a few milliseconds, to which pipes and a timeout would add too much."""
    words, env = list(map(str, command)), environment(folder)
    words[0] = shutil.which(words[0], path=env["PATH"]) or sys.exit(f"{words[0]} is missing")
    # Hydra passes the end of its input on, and can die of SIGPIPE if rank 0 has gone by then.
    endless, writer = os.pipe()
    started = time.perf_counter()
    with subprocess.Popen(
        words, cwd=folder, env=env, stdin=endless, stdout=output, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
    os.close(endless)
    os.close(writer)
    if process.returncode != 0:
        sys.exit(f"{' '.join(words)} ended with status {process.returncode}")
    return Cost(wall, usage.ru_utime + usage.ru_stime)


def peak_mib(command, folder, read=lambda output: output.read()):
    """Of the largest process. GNU time asks, since a child of ours starts with our own peak."""
    report = folder / "peak"
    with subprocess.Popen(
        list(map(str, ["time", "--format=%M", "--output", report, *command])),
        cwd=folder,
        env=environment(folder),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        read(process.stdout)
    return int(report.read_text()) / 1024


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
