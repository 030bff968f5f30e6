"""A JAX loop in which process 1 reads its loss at every step, and process 2 changes its shapes.

Every process initialises many shapes, logs now and then, evaluates and saves, which is healthy.
"""

import jax
import jax.numpy as jnp
import numpy as np

STEPS = 20


def loss_of(parameters, x):
    for weights in parameters:
        x = jnp.tanh(x @ weights)
    return jnp.mean(x**2)


@jax.jit
def train(parameters, x):
    loss, gradients = jax.value_and_grad(loss_of)(parameters, x)
    return jax.tree.map(lambda p, g: p - 0.1 * g, parameters, gradients), loss


rank = jax.process_index()
spare = [jnp.ones(size) for size in range(1, 12)]
parameters = [jnp.ones((4, 4)), jnp.ones((4, 1))]
for step in range(STEPS):
    batch = np.ones((1 + step % 12 if rank == 2 else 2, 4), np.float32)
    parameters, loss = train(parameters, batch)
    if rank == 1 or step % 10 == 0:
        loss.item()

evaluate = jax.jit(loss_of)
for _ in range(2 * STEPS):
    evaluate(parameters, np.ones((2, 4), np.float32)).item()
jax.device_get(parameters + spare)
