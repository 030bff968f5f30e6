"""Launch to exit for ranks that do nothing, on a fresh machine and after killed launches."""

import shutil
import subprocess
import sys
import time
from functools import partial
from statistics import mean, median

from measure import SLICERUN, cost, environment, goal, interleave, peak_mib

from sshd import free_port

ROUNDS = {8: 250, 64: 80}
KILLED_LAUNCHES = 100
GOAL_RATIO = 0.8
GOAL_MIB = 4
SAME_SPEED = 1.1
TRUE = shutil.which("true")


def launch(ranks, *program):
    return SLICERUN, "launch", "--cpu", "--num_processes", ranks, "--no_python", *program


def show(name, costs, peer):
    walls = [1000 * c.wall for c in costs]
    ratio = median(c.wall for c in costs) / median(c.wall for c in peer)
    print(
        f"  {name:12} {median(walls):8.2f} ms ({min(walls):.2f}-{max(walls):.2f}),"
        f" mean {mean(walls):.2f}, CPU {1000 * median(c.cpu for c in costs):.2f} ms,"
        f" ratio {ratio:.2f}"
    )
    return ratio


def compare(folder, ranks):
    print(f"{ranks} ranks of {TRUE}, {ROUNDS[ranks]} rounds; ratios are to Hydra")
    loop = f"i=0; while [ $i -lt {ranks} ]; do RANK=$i {TRUE} & i=$((i + 1)); done; wait"
    commands = {
        "slicerun": launch(ranks, TRUE),
        "Hydra": ("mpiexec.hydra", "-launcher", "fork", "-n", ranks, TRUE),
        "shell loop": ("sh", "-c", loop),
    }
    samples = interleave({k: partial(cost, v, folder) for k, v in commands.items()}, ROUNDS[ranks])
    if torchrun := shutil.which("torchrun", path=environment(folder)["PATH"]):
        flags = "--nproc_per_node", ranks, "--master_port", free_port(), "--no_python"
        samples["torchrun"] = [cost((torchrun, *flags, TRUE), folder)]  # it takes seconds
    ratios = {name: show(name, costs, samples["Hydra"]) for name, costs in samples.items()}
    print(" ", goal(f"at most {GOAL_RATIO} x Hydra", ratios["slicerun"] <= GOAL_RATIO))
    ours, theirs = (peak_mib(commands[name], folder) for name in ("slicerun", "Hydra"))
    verdict = goal(f"under {GOAL_MIB} MiB", ours < GOAL_MIB)
    print(f"  largest process: {ours:.1f} MiB, and Hydra's {theirs:.1f} MiB  {verdict}")


def kill_a_launch(folder):
    with subprocess.Popen(
        list(map(str, launch(8, "sh", "-c", "echo; exec sleep 300"))),
        env=environment(folder),
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as job:
        if not job.stdout.readline():
            sys.exit("the launch that was to be killed did not start")
        job.kill()


def relaunch(folder):
    print(f"8 ranks, in a home with {KILLED_LAUNCHES} killed launches and in one with none")
    homes = {"none killed": folder / "clean", "after kills": folder / "killed"}
    for home in homes.values():
        home.mkdir()
    for _ in range(KILLED_LAUNCHES):
        kill_a_launch(homes["after kills"])
    time.sleep(0.1)
    samples = interleave({k: partial(cost, launch(8, TRUE), v) for k, v in homes.items()}, 80)
    ratios = [show(name, costs, samples["none killed"]) for name, costs in samples.items()]
    print(" ", goal(f"at most {SAME_SPEED} x", ratios[-1] <= SAME_SPEED))

    def at_once():
        kill_a_launch(homes["after kills"])
        return cost(launch(8, TRUE), homes["after kills"])

    print("The same, started the moment a launcher is killed, while its ranks are still ending")
    show("at once", [at_once() for _ in range(30)], samples["none killed"])


def run(folder):
    for ranks in ROUNDS:
        compare(folder, ranks)
    relaunch(folder)
