"""Gets a collective wrong in the way that the argument names. It must never print a result."""

import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh
from jax.sharding import PartitionSpec as P

MESH = Mesh(np.reshape(jax.devices(), (2, -1)), ("x", "y"))
ALL = MESH.axis_names


def total(v):
    return lax.psum(v, ALL)


def rank_2_differs(usual, different):
    return lambda v: lax.cond(lax.axis_index(ALL) == 2, different, usual, v)


def operation():
    return rank_2_differs(total, lambda v: lax.pmax(v, ALL))


def size():
    return rank_2_differs(total, lambda v: total(jnp.tile(v * jnp.arange(3), 2))[3:])


def order():
    def x_then_y(v):
        return lax.psum(jnp.sin(lax.psum(v, "x")), "y")

    def y_then_x(v):
        return lax.psum(jnp.sin(lax.psum(v, "y")), "x")

    return lambda v: lax.cond(lax.axis_index("x") == lax.axis_index("y"), x_then_y, y_then_x, v)


def loop_count():
    return lambda v: lax.fori_loop(0, 3 - (lax.axis_index(ALL) == 2), lambda _, v: total(v), v)


def host_exits():
    if jax.process_index() == 1:
        sys.exit(0)
    return total


def host_is_stuck():
    if jax.process_index() == 1:
        time.sleep(600)
    return total


function = globals()[sys.argv[1]]()
program = jax.shard_map(function, mesh=MESH, in_specs=P(), out_specs=P(), check_vma=False)
print("RESULT", jax.block_until_ready(jax.jit(program)(np.ones(3, np.float32))))
