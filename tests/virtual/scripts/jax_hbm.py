"""Fills devices that have 64 MiB of HBM each."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from checks import run_checks


def mebibytes(count, device=0):
    return jax.device_put(np.ones(count << 18, np.float32), jax.devices()[device])


def out_of_memory(message):
    return pytest.raises(Exception, match=f"RESOURCE_EXHAUSTED.*{message}")


def check_limit_is_reported():
    assert {device.memory_stats()["bytes_limit"] for device in jax.devices()} == {64 << 20}


def check_each_device_has_its_own_limit():
    held = [mebibytes(40, device) for device in range(4)]
    with out_of_memory(r"allocate 40.00M. That was not possible. There are 24.00M free"):
        mebibytes(40)
    held[0].delete()
    mebibytes(40)


def check_results_count():
    held = mebibytes(25, 1), mebibytes(25, 1)
    with out_of_memory("allocate 25.00M"):
        jnp.negative(held[0])


def check_donation_makes_room():
    with out_of_memory("Ran out of memory in memory space hbm. Used 80.00M of 64.00M"):
        jax.jit(jnp.negative)(mebibytes(40, 2))
    assert jax.jit(jnp.negative, donate_argnums=0)(mebibytes(40, 3))[0] == -1


def check_temporaries_count():
    with out_of_memory("Ran out of memory in memory space hbm"):
        jax.jit(lambda v: jnp.sort(jnp.outer(v, v))[7, 7])(np.ones(5000, np.float32))


run_checks(globals())
