"""What --trace-file adds to a call, and to a small training step."""

import re
import subprocess
from pathlib import Path
from statistics import median

from measure import SLICERUN, environment, goal, interleave

ROOT = Path(__file__).resolve().parent.parent
TRACED = ["--trace-file", "timeline.json"]
STEPS = 150
TRAINING = f"""
import statistics, time, jax, jax.numpy as jnp

def loss_of(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.mean(x**2)

@jax.jit
def step(weights, x):
    loss, gradients = jax.value_and_grad(loss_of)(weights, x)
    return [w - 0.01 * g for w, g in zip(weights, gradients)], loss

weights, x, times = [jnp.eye(256)] * 4, jnp.ones((64, 256)), []
for _ in range({STEPS}):
    start = time.perf_counter()
    weights, loss = step(weights, x)
    loss.item()
    times.append(time.perf_counter() - start)
print(statistics.median(times) * 1e9)
"""


def build(folder):
    compiler = ["cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT}/src"]
    toy = ["-shared", "-fPIC", ROOT / "tests/pjrt/toy_plugin.c", "-o", folder / "toy.so"]
    sources = [ROOT / "bench/trace_calls.c", ROOT / "src/pjrt/library.c", ROOT / "src/base/error.c"]
    subprocess.run([*compiler, *toy], check=True)
    subprocess.run([*compiler, *sources, "-ldl", "-o", folder / "calls"], check=True)


def launch(folder, *arguments):
    """The numbers that the job printed, and the launches and reads in its table."""
    result = subprocess.run(
        [SLICERUN, "launch", *arguments],
        cwd=folder,
        env=environment(folder),
        capture_output=True,
        text=True,
        check=True,
    )
    row = re.search(r"\n +0 +\d+ +(\d+) .* s +(\d+) ", result.stderr)
    assert bool(row) == (TRACED[0] in arguments), result.stderr
    return [float(word) for word in (*result.stdout.split(), *(row.groups() if row else ()))]


def compare(folder, arguments, rounds):
    """The median of each figure, without and with the tracer."""
    contenders = {
        "plain": lambda: launch(folder, *arguments),
        "traced": lambda: launch(folder, *TRACED, *arguments),
    }
    return [
        list(map(median, zip(*runs, strict=True)))
        for runs in interleave(contenders, rounds).values()
    ]


def run(folder):
    build(folder)
    plugin = f"PJRT_NAMES_AND_LIBRARY_PATHS=toy:{folder}/toy.so"
    plain, traced = compare(folder, ["--cpu", "--env", plugin, "--no_python", "./calls"], 5)
    launch_ns, read_ns = traced[0] - plain[0], traced[1] - plain[1]
    print(f"added to a launch: {launch_ns:.0f} ns; to a read: {read_ns:.0f} ns")
    print(goal("under 2 us a call", max(launch_ns, read_ns) < 2000))

    (folder / "train.py").write_text(TRAINING)
    (plain_ns,), (traced_ns, launches, reads) = compare(
        folder, ["--virtual", "v5e-1", "train.py"], 2
    )
    share = (launches * launch_ns + reads * read_ns) / STEPS / plain_ns
    print(f"a step takes {plain_ns / 1e6:.2f} ms, and {traced_ns / 1e6:.2f} ms traced")
    print(f"its {(launches + reads) / STEPS:.1f} traced calls cost {share:.3%} of it")
    print(goal("under 1% of a training step", share < 0.01))
