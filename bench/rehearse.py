"""What it costs to rehearse a large job, and how that grows with the slice."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from measure import SLICERUN, environment, goal

from processes import marked

LLAMA = Path(__file__).with_name("rehearse_llama.py")
TRAINER = Path(__file__).with_name("rehearse_trainer.py")
SAMPLE_SECONDS = 0.1
GB = 1e9


class Rehearsal(NamedTuple):
    seconds: float
    bytes: int  # the most that all its processes held at once
    report: dict


def resident_bytes(pid):
    with suppress(OSError, IndexError):
        return 1024 * int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])
    return 0


def rehearse(folder, *words):
    command = [SLICERUN, "rehearse", "--json", *map(str, words)]
    env = {**environment(folder), "MARK": folder.name}
    report, log = folder / "report.json", folder / "log"
    peak, started = 0, time.perf_counter()
    with (
        report.open("w") as out,
        log.open("w") as err,
        subprocess.Popen(command, cwd=folder, env=env, stdout=out, stderr=err) as process,
    ):
        while process.poll() is None:
            peak = max(peak, sum(map(resident_bytes, marked(folder.name))))
            time.sleep(SAMPLE_SECONDS)
    if process.returncode != 0:
        sys.exit(f"the rehearsal ended with status {process.returncode}:\n{log.read_text()}")
    return Rehearsal(time.perf_counter() - started, peak, json.loads(report.read_text()))


def say_cost(name, rehearsal, seconds):
    text = f"{name}: {rehearsal.seconds:.1f} s and {rehearsal.bytes / GB:.2f} GB"
    is_met = rehearsal.seconds < seconds and rehearsal.bytes < 6 * GB
    print(goal(f"{text}; under {seconds} s and 6 GB", is_met))


def run(folder):
    small = rehearse(folder, "--accelerator-type", "v5p-512", LLAMA)
    say_cost("a 70B transformer in JAX on 256 devices", small, 60)
    large = rehearse(folder, "--accelerator-type", "v5p-5120", LLAMA)
    ratio = large.seconds / small.seconds
    text = f"on 2560 devices: {large.seconds:.1f} s and {large.bytes / GB:.2f} GB"
    print(goal(f"{text}, {ratio:.2f} times as long; under 2", ratio < 2))
    trainer = rehearse(folder, "--accelerator-type", "v6e-8", "--shard", "fsdp", TRAINER)
    say_cost("an 8B model under Trainer with --shard fsdp on a v6e-8", trainer, 180)
