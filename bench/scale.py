"""Starts a job on up to 512 virtual hosts, and stops it once every process has printed a line."""

import os
import re
import subprocess
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import SLICERUN, environment, goal, interleave, seconds

SIZES = 64, 128, 256, 512
CORES_PER_V5P_HOST = 8
PROCESSES_PER_HOST = {"host": 1, "chip": 4}
MAX_MIB = 64
MAX_GROWTH = 1.25


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds():
    """Of the whole job: other work on the machine disturbs this less than the clock."""
    times = os.times()
    return times.children_user + times.children_system


def launch_and_stop(folder, model, hosts):
    command = [SLICERUN, "launch", "--virtual", f"v5p-{hosts * CORES_PER_V5P_HOST}"]
    command += ["--process-model", model, "--no_python", "sh", "-c", "echo up; exec sleep 300"]
    started, cpu_before = time.perf_counter(), cpu_seconds()
    with subprocess.Popen(
        command, env=environment(folder), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as job:
        for _ in range(hosts * PROCESSES_PER_HOST[model]):
            assert job.stdout.readline().endswith(b"up\n"), job.stderr.read()
        running = time.perf_counter()
        memory = peak_mib(job.pid)
        job.terminate()
        assert job.wait() == 143, job.stderr.read()
    return running - started, time.perf_counter() - running, cpu_seconds() - cpu_before, memory


def measure_model(folder, model):
    print(f"Virtual hosts, one process for each {model}")
    samples = interleave({n: partial(launch_and_stop, folder, model, n) for n in SIZES}, rounds=5)
    totals = {}
    for hosts, rows in samples.items():
        launch, stop, cpu, memory = zip(*rows, strict=True)
        wall = median(launch) + median(stop)
        totals[hosts] = {"time": wall, "CPU time": median(cpu), "memory": max(memory)}
        print(
            f"  {hosts:3} hosts  launch {seconds(launch)}  stop {seconds(stop)}  "
            f"CPU {median(cpu):.2f} s  launcher {max(memory):.1f} MiB"
        )
    least, most = SIZES[0], SIZES[-1]
    for name in totals[most]:
        growth = totals[most][name] / most / (totals[least][name] / least)
        verdict = goal(f"linear, taken as at most {MAX_GROWTH}", growth <= MAX_GROWTH)
        print(f"  {name} for each host, at {most} over at {least}: {growth:.2f}  {verdict}")
    peak = totals[most]["memory"]
    print(f"  {peak:.1f} MiB  {goal(f'under {MAX_MIB} MiB', peak < MAX_MIB)}")


def run(folder):
    for model in PROCESSES_PER_HOST:
        measure_model(folder, model)
