"""Resumes from Orbax's newest checkpoint, and keeps only one: FOLDER STEPS [OTHER FOLDER]."""

import sys

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp

options = ocp.CheckpointManagerOptions(max_to_keep=1)
managers = [ocp.CheckpointManager(each, options=options) for each in sys.argv[1:2] + sys.argv[3:]]
state = {"weights": jnp.ones((1024, 1024)), "step": jnp.zeros((), int)}
if managers[0].all_steps():
    state = managers[0].restore(managers[0].latest_step(), args=ocp.args.StandardRestore(state))
train = jax.jit(lambda s: {"weights": s["weights"] @ s["weights"] / 1024, "step": s["step"] + 1})
for _ in range(int(sys.argv[2])):
    state = train(state)
    for manager in managers:
        manager.save(int(state["step"]), args=ocp.args.StandardSave(state))
        manager.wait_until_finished()
        print("KEPT", list(manager.all_steps(read=True)), flush=True)
