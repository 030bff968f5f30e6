"""The time from one rank's failure to the launcher's exit, while the other ranks sleep."""

import os
import random
import shutil
import signal
import subprocess
import time
from functools import partial
from statistics import median

from measure import SLICERUN, environment, goal, interleave, seconds

from sshd import SshHosts, free_port

RANKS = 4
GOAL_SECONDS = 0.1


def kill_a_rank(folder, command):
    with subprocess.Popen(
        list(map(str, command)),
        cwd=folder,
        env=environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as job:
        pids = [int(job.stdout.readline().split()[-1]) for _ in range(RANKS)]
        # A launcher that polls must not be met at the same point of its cycle each time.
        time.sleep(random.uniform(0.1, 0.2))
        started = time.perf_counter()
        os.kill(pids[-1], signal.SIGKILL)
        assert job.wait() != 0
        return time.perf_counter() - started


def run(folder):
    print(f"From the death of one of {RANKS} ranks to the launcher's exit")
    # In a file, since torchrun would replace the $$ of an argument.
    (folder / "rank.sh").write_text("echo $$; exec sleep 300\n")
    rank = "--no_python", "sh", folder / "rank.sh"
    launch = SLICERUN, "launch", "--cpu", "--num_processes", RANKS
    torchrun = shutil.which("torchrun", path=environment(folder)["PATH"])
    with SshHosts(folder / "ssh") as hosts:
        for _ in range(RANKS):
            hosts.add()
        commands = {
            "slicerun, one host": (*launch, *rank),
            f"slicerun, {RANKS} over ssh": (*launch, *hosts.flags, *rank),
        }
        if torchrun:
            flags = "--nproc_per_node", RANKS, "--master_port", free_port()
            commands["torchrun, one host"] = torchrun, *flags, *rank
        samples = interleave({k: partial(kill_a_rank, folder, v) for k, v in commands.items()}, 7)
    peer = samples.pop("torchrun, one host", None)
    print(f"  {'torchrun, one host':22} {seconds(peer) if peer else 'is not installed'}")
    for name, values in samples.items():
        ratio = f"ratio {median(values) / median(peer):.3f}  " if peer else ""
        verdict = goal(f"under {GOAL_SECONDS} s", median(values) < GOAL_SECONDS)
        print(f"  {name:22} {seconds(values)}  {ratio}{verdict}")
