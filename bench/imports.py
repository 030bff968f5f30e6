"""Eight workers import torch and Trainer: the whole job's CPU time and memory, against torchrun."""

import resource
import subprocess
import time

import psutil
from measure import SLICERUN, environment, goal

WORKERS = 8
# A collection stands for those of a long run, which would make a fork copy its pages.
SCRIPT = """
import gc, os, time
import torch
from transformers import Trainer

gc.collect()
os.write(1, b"ready\\n")
while not os.path.exists("measured"):
    time.sleep(0.1)
"""
COMMANDS = {
    "slicerun": [SLICERUN, "launch", "-q", "--cpu", "--num_processes", str(WORKERS)],
    "torchrun": ["torchrun", "--nproc-per-node", str(WORKERS)],
}
ON_THE_CPU = {"USE_TORCH_XLA": "0", "PJRT_DEVICE": "CPU", "JAX_PLATFORMS": "cpu"}


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(command, folder):
    """CPU seconds, proportional set size in MiB, and seconds until every worker has imported."""
    (folder / "measured").unlink(missing_ok=True)
    cpu, started = cpu_of_children(), time.perf_counter()
    env = {**environment(folder), **ON_THE_CPU, "OMP_NUM_THREADS": "1"}
    with psutil.Popen([*command, "train.py"], cwd=folder, env=env, stdout=subprocess.PIPE) as job:
        for _ in range(WORKERS):
            assert job.stdout.readline().endswith(b"ready\n")
        wall = time.perf_counter() - started
        memory = sum(p.memory_full_info().pss for p in [job, *job.children(recursive=True)])
        (folder / "measured").touch()
        assert job.wait() == 0
    return cpu_of_children() - cpu, memory / 2**20, wall


def run(folder):
    (folder / "train.py").write_text(SCRIPT)
    measure(COMMANDS["slicerun"], folder)  # fills the page cache
    results = {name: measure(command, folder) for name, command in COMMANDS.items()}
    for name, (cpu, memory, wall) in results.items():
        print(f"{name:9} {cpu:5.1f} s of CPU, {memory:5.0f} MiB, imported after {wall:.1f} s")
    for index, what in enumerate(["CPU", "memory"]):
        ratio = results["torchrun"][index] / results["slicerun"][index]
        print(goal(f"4 times less {what} than torchrun; it is {ratio:.1f}", ratio >= 4))
