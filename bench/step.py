"""The host's time for a training step: libslicerun against JAX, on one plugin."""

import subprocess
from collections import defaultdict
from math import isclose
from pathlib import Path
from statistics import median

from measure import SLICERUN, environment, goal

ROOT = Path(__file__).resolve().parent.parent
ROUNDS = 3
TITLES = {
    "slicerun": "slicerun_trainer_step",
    "apart": "JAX, the same program and then Optax",
    "fused": "JAX, both in one jit",
}
TRAINING = """
import time, jax, jax.numpy as jnp, optax

def loss_of(weights, x):
    for w in weights:
        x = jnp.tanh(x @ w)
    return jnp.mean(x**2)

optimizer = optax.adamw(1e-3)

def update(state, gradients):
    changes, moments = optimizer.update(gradients, state[1], state[0])
    return optax.apply_updates(state[0], changes), moments

gradients_of = jax.jit(jax.value_and_grad(loss_of))
update = jax.jit(update, donate_argnums=0)

def apart(state, x):
    loss, gradients = gradients_of(state[0], x)
    return update(state, gradients), loss

x = jnp.eye(64)
open("gradients.mlir", "w").write(gradients_of.lower([x] * 4, x).as_text())
for name, step in ("apart", apart), ("fused", jax.jit(apart, donate_argnums=0)):
    weights = [jnp.eye(64) for _ in range(4)]
    state = weights, optimizer.init(weights)
    for burst in range(41):
        thread, process = time.thread_time(), time.process_time()
        for _ in range(8):
            state, loss = step(state, x)
        thread = time.thread_time() - thread
        loss = loss.item()
        print(name, thread / 8 * 1e6, (time.process_time() - process) / 8 * 1e6, loss)
"""


def launch(folder, *arguments):
    command = [SLICERUN, "launch", "--virtual", "v5e-1", *arguments]
    job = subprocess.run(
        command, cwd=folder, env=environment(folder), capture_output=True, text=True
    )
    assert job.returncode == 0, job.stderr
    return [line.split() for line in job.stdout.splitlines()]


def run(folder):
    library = Path(SLICERUN).parent.parent / "lib"
    compiler = ["cc", "-O2", f"-I{ROOT}/include", ROOT / "bench/step_calls.c", "-o", folder / "c"]
    subprocess.run([*compiler, f"-L{library}", f"-Wl,-rpath,{library}", "-lslicerun"], check=True)
    (folder / "train.py").write_text(TRAINING)
    bursts = defaultdict(list)
    for _ in range(ROUNDS):
        for name, *numbers in launch(folder, "train.py") + launch(folder, "--no_python", "./c"):
            bursts[name].append(list(map(float, numbers)))

    times = {}
    for name, title in TITLES.items():
        thread, process, losses = zip(*bursts[name], strict=True)
        assert isclose(losses[0], bursts["apart"][0][2], rel_tol=1e-3), "they train differently"
        times[name] = median(thread)
        print(
            f"{title}: {times[name]:.0f} us in the caller, {median(process):.0f} us in all threads"
        )
    for name in "apart", "fused":
        ratio = times["slicerun"] / times[name]
        print(goal(f"below {TITLES[name]} ({ratio:.2f} times)", ratio < 1))
