"""Llama 3 70B in plain JAX: Adam, scanned and recomputed layers, sharded over 256 devices.

A larger slice holds more replicas of it.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

LAYERS, WIDTH, HIDDEN, HEADS, KEY_HEADS, VOCABULARY = 80, 8192, 28672, 64, 8, 128256
HEAD = WIDTH // HEADS
LENGTH = 2048
SHARDS = 256
LAYER = {
    "query": (WIDTH, WIDTH),
    "key": (WIDTH, KEY_HEADS * HEAD),
    "value": (WIDTH, KEY_HEADS * HEAD),
    "out": (WIDTH, WIDTH),
    "gate": (WIDTH, HIDDEN),
    "up": (WIDTH, HIDDEN),
    "down": (HIDDEN, WIDTH),
}
SHAPES = {name: (LAYERS, *shape) for name, shape in LAYER.items()}
SHAPES |= {"embedding": (1, VOCABULARY, WIDTH), "head": (1, WIDTH, VOCABULARY)}

jax.distributed.initialize()
mesh = Mesh(np.reshape(jax.devices(), (-1, SHARDS)), ("replica", "shard"))
by_rows = NamedSharding(mesh, P(("replica", "shard")))
sharded = NamedSharding(mesh, P(None, "shard"))
whole = NamedSharding(mesh, P())


def gather(weight):
    return jax.lax.with_sharding_constraint(weight.astype(jnp.bfloat16), whole)


def normalize(x):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)


@jax.checkpoint
def layer(x, weights):
    w = jax.tree.map(gather, weights)
    h = normalize(x)
    heads = [(h @ w[name]).reshape(*x.shape[:2], -1, HEAD) for name in ("query", "key", "value")]
    x += jax.nn.dot_product_attention(*heads, is_causal=True).reshape(x.shape) @ w["out"]
    h = normalize(x)
    x += (jax.nn.silu(h @ w["gate"]) * (h @ w["up"])) @ w["down"]
    return jax.lax.with_sharding_constraint(x, by_rows), None


def loss_of(weights, tokens):
    x = jax.lax.with_sharding_constraint(gather(weights["embedding"][0])[tokens], by_rows)
    x, _ = jax.lax.scan(layer, x, {name: weights[name] for name in LAYER})
    logits = (normalize(x) @ gather(weights["head"][0])).astype(jnp.float32)
    wanted = jax.nn.one_hot(jnp.roll(tokens, -1, 1), VOCABULARY)
    return -jnp.mean(jnp.sum(jax.nn.log_softmax(logits) * wanted, -1))


@partial(jax.jit, out_shardings=sharded)
def initialize():
    keys = iter(jax.random.split(jax.random.key(0), len(SHAPES)))
    weights = {name: 0.02 * jax.random.normal(next(keys), s) for name, s in SHAPES.items()}
    return weights, jax.tree.map(jnp.zeros_like, weights), jax.tree.map(jnp.zeros_like, weights)


@partial(jax.jit, donate_argnums=0, out_shardings=(sharded, whole))
def step(state, tokens):
    weights, mean, square = state
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradients)
    square = jax.tree.map(lambda s, g: 0.95 * s + 0.05 * g * g, square, gradients)
    weights = jax.tree.map(lambda w, m, s: w - 1e-4 * m / (s**0.5 + 1e-8), weights, mean, square)
    return (weights, mean, square), loss


state = initialize()
random = np.random.default_rng(jax.process_index())
for number in range(100_000):
    tokens = random.integers(VOCABULARY, size=(jax.local_device_count(), LENGTH), dtype=np.int32)
    state, loss = step(state, jax.make_array_from_process_local_data(by_rows, tokens))
    print(f"step {number}: loss {loss:.3f}")
