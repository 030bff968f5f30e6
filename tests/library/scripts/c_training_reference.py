"""Exports the programs, and trains every case in one process with Optax."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
from c_training_cases import CASES, GLOBAL_BATCH, NAMES, UPDATES, X, Y, rate_at
from safetensors.flax import load_file, save_file

folder = Path(sys.argv[1])
first = load_file(folder / "torch.safetensors")


def loss_of(weights, x, y):
    w1, b1, w2, b2 = (w.astype(jnp.float32) for w in weights)
    return jnp.mean((jnp.tanh(x @ w1.T + b1) @ w2.T + b2 - y) ** 2)


def loss_and_gradients(weights, x, y):
    return jax.value_and_grad(loss_of)(weights, x, y)


def export(name, function, rows, dtype=jnp.float32):
    weights = [first[name].astype(dtype) for name in NAMES]
    lowered = jax.jit(function, keep_unused=True).lower(weights, X[:rows], Y[:rows])
    (folder / f"{name}.mlir").write_text(lowered.as_text())


def optimizer_of(options):
    rate = options["learning_rate"]
    schedule = (lambda count: rate * rate_at(count)) if options.get("schedule") else rate
    decay, mask = options.get("weight_decay", 0), ["bias" not in name for name in NAMES]
    if options["optimizer"] == "adamw":
        betas = options.get("beta1", 0.9), options.get("beta2", 0.999)
        steps = [optax.adamw(schedule, *betas, weight_decay=decay, mask=mask)]
    else:
        steps = [
            optax.add_decayed_weights(decay, mask),
            optax.sgd(schedule, options.get("momentum")),
        ]
    if "max_grad_norm" in options:
        steps.insert(0, optax.clip_by_global_norm(options["max_grad_norm"]))
    return optax.MultiSteps(optax.chain(*steps), options.get("accumulation_steps", 1))


def train(options):
    optimizer = optimizer_of(options)
    batches = options.get("accumulation_steps", 1)

    def step(carry, batch):
        weights, state = carry
        if options.get("program") == "bf16":  # each rank rounds its own gradients
            narrow = [w.astype(jnp.bfloat16) for w in weights]
            each = jax.vmap(loss_and_gradients, (None, 0, 0))
            results = each(narrow, *(column.reshape(8, 4, -1) for column in batch))
            loss, gradients = jax.tree.map(lambda a: a.astype(jnp.float32).mean(0), results)
        else:
            loss, gradients = loss_and_gradients(weights, *batch)
        updates, state = optimizer.update(gradients, state, weights)
        return (optax.apply_updates(weights, updates), state), (loss, gradients)

    rows = np.arange(UPDATES * batches * GLOBAL_BATCH).reshape(-1, GLOBAL_BATCH) % len(X)
    weights = [first[name] for name in NAMES]
    start = weights, optimizer.init(weights)
    (weights, _), (losses, gradients) = jax.lax.scan(step, start, (X[rows], Y[rows]))
    flat = np.concatenate([np.asarray(g).reshape(UPDATES, batches, -1) for g in gradients], -1)
    norms = np.linalg.norm(flat.mean(1), axis=-1)
    if "max_grad_norm" in options:
        assert norms.min() < options["max_grad_norm"] < norms.max(), norms
    return {
        **dict(zip(NAMES, weights, strict=True)),
        "loss": np.asarray(losses)[-batches:].mean(),
        "norm": norms[-1],
    }


export("jax", loss_and_gradients, 4)
export("double", loss_and_gradients, 8)
export("bf16", loss_and_gradients, 4, jnp.bfloat16)
export("evaluate", loss_of, 4)
portable = jax.export.export(jax.jit(loss_and_gradients, keep_unused=True), platforms=["tpu"])
exported = portable([first[name] for name in NAMES], X[:4], Y[:4])
(folder / "bytecode.mlir").write_bytes(exported.mlir_module_serialized)
kinds = jnp.bfloat16, jnp.float16, jnp.float32, jnp.float16
mixed = {name: first[name].astype(kind) for name, kind in zip(NAMES, kinds, strict=True)}
save_file(mixed, folder / "mixed.safetensors")
np.savez(folder / "mixed.npz", **{name: np.asarray(w, np.float32) for name, w in mixed.items()})
for case, options in CASES.items():
    np.savez(folder / f"{case}.npz", **train(options))
