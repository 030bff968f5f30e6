"""Labelled lines from ranks that print as fast as they can."""

import shutil
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

from measure import SLICERUN, cost, goal, interleave, peak_mib, seconds

RANKS = 8
LINES = 200_000
GOAL_RATIO = 3
GOAL_MIB = 16
SLOW_READ = 1 << 16  # bytes a millisecond


def count_whole(path, label):
    """The lines that have their own rank's label and text, and come in order."""
    ranks = {label.format(r).encode(): bytes([ord("a") + r]) * 91 + b"\n" for r in range(RANKS)}
    last = dict.fromkeys(ranks, b"")
    size = len(label.format(0))
    whole = 0
    with path.open("rb") as lines:
        for line in lines:
            name, number = line[:size], line[size : size + 8]
            if ranks.get(name) == line[size + 8 :] and number > last[name]:
                last[name] = number
                whole += 1
    return whole


def print_to_file(command, folder, path):
    shutil.rmtree(folder / ".local", ignore_errors=True)
    with path.open("wb") as output:
        return cost(command, folder, output)


def read_slowly(output):
    time.sleep(1)
    size = 0
    while chunk := output.read1(SLOW_READ):
        size += len(chunk)
        time.sleep(0.001)
    assert size == RANKS * LINES * (100 + len("[w0.0] ")), f"{size} bytes arrived"


def compare(folder, commands, labels):
    paths = {name: folder / f"{name}.txt" for name in commands}
    contenders = {k: partial(print_to_file, v, folder, paths[k]) for k, v in commands.items()}
    walls = {}
    for name, costs in interleave(contenders, 5).items():
        walls[name] = median(c.wall for c in costs)
        torn = RANKS * LINES - count_whole(paths[name], labels[name])
        print(
            f"  {name:9} {seconds([c.wall for c in costs])},"
            f" CPU {median(c.cpu for c in costs):.2f} s,"
            f" {RANKS * LINES / walls[name] / 1e6:.1f} M lines/s, {torn} torn",
            goal("none torn", torn == 0) if name == "slicerun" else "",
        )
    ratio = walls["Hydra"] / walls["slicerun"]
    print(f"  ratio {ratio:.2f} ", goal(f"at least {GOAL_RATIO} x Hydra", ratio >= GOAL_RATIO))


def run(folder):
    print(f"{RANKS} ranks print {LINES:,} lines of 100 bytes each, to a file in memory")
    writer = folder / "writer", LINES
    source = Path(__file__).with_name("lines_writer.c")
    subprocess.run(["cc", "-O2", source, "-o", writer[0]], check=True)
    commands = {
        "slicerun": (SLICERUN, "launch", "--cpu", "--num_processes", RANKS, "--no_python", *writer),
        "Hydra": ("mpiexec.hydra", "-launcher", "fork", "-prepend-rank", "-n", RANKS, *writer),
    }
    with tempfile.TemporaryDirectory(prefix="bench-", dir="/dev/shm") as memory:
        compare(Path(memory), commands, {"slicerun": "[w0.{}] ", "Hydra": "[{}] "})
    mib = peak_mib(commands["slicerun"], folder, read_slowly)
    verdict = goal(f"under {GOAL_MIB} MiB", mib < GOAL_MIB)
    print(f"  largest process under a slow reader: {mib:.1f} MiB  {verdict}")
