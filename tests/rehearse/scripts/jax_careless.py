"""Trains scanned layers with sharded weights, and makes the mistakes that a rehearsal looks for."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

LAYERS, WIDTH, HIDDEN, TOKENS, WORDS = 6, 1024, 4096, 16384, 262144
MESH = Mesh(np.array(jax.devices()), ("data",))


def over(*axes):
    return NamedSharding(MESH, PartitionSpec(*axes))


def layer(h, weights):
    h = jax.lax.with_sharding_constraint(h, over("data"))
    return h + jnp.tanh(h @ weights[0]) @ weights[1], None


def loss_of(weights, tokens):
    h, _ = jax.lax.scan(layer, weights["table"][tokens], weights["layers"])
    uneven = jax.lax.with_sharding_constraint(jnp.sin(weights["odd"]), over("data"))
    return jnp.mean(h**2) + jnp.mean(uneven**2)


SHARDINGS = {
    "table": over(),
    "odd": over(),
    "layers": (over(None, "data"), over(None, None, "data")),
}


@functools.partial(jax.jit, donate_argnums=0, out_shardings=(SHARDINGS, over()))
def step(weights, tokens):
    loss, gradients = jax.value_and_grad(loss_of)(weights, tokens)
    return jax.tree.map(lambda w, g: w - 0.1 * g, weights, gradients), loss


@functools.partial(jax.jit, out_shardings=(SHARDINGS, over("data")))
def start():
    layers = jnp.ones((LAYERS, WIDTH, HIDDEN)), jnp.ones((LAYERS, HIDDEN, WIDTH))
    table, odd = jnp.ones((WORDS, WIDTH)), jnp.ones((1001, 8))
    return {"table": table, "odd": odd, "layers": layers}, jnp.arange(TOKENS)


weights, tokens = start()
for _ in range(100):
    weights, loss = step(weights, tokens)
    print(float(loss))
