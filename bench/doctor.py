"""How long `slicerun doctor` takes, and what its checks add to a launch."""

import statistics
from functools import partial

from measure import SLICERUN, goal, interleave, seconds, timed

ROUNDS = 20
GOAL_SECONDS = 0.05


def run(folder):
    # The import is never run, but it makes the launcher check torch_xla.
    launch = [SLICERUN, "launch"]
    (folder / "idle.py").write_text("if __name__ != '__main__':\n    import torch_xla\n")
    commands = {
        "doctor, this machine": [SLICERUN, "doctor"],
        "doctor, virtual v4-8": [SLICERUN, "doctor", "--virtual", "v4-8"],
        "doctor, virtual v4-64": [SLICERUN, "doctor", "--virtual", "v4-64"],
        "launch": [*launch, "idle.py"],
        "launch --no-checks": [*launch, "--no-checks", "idle.py"],
    }
    samples = interleave({n: partial(timed, c, folder) for n, c in commands.items()}, ROUNDS)
    samples["accelerate env"] = [timed(["accelerate", "env"], folder)]
    for name, values in samples.items():
        print(f"{name:24}{seconds(values)}")
    one_host = statistics.median(samples["doctor, virtual v4-8"])
    print(goal("under 50 ms on one host", one_host < GOAL_SECONDS))
