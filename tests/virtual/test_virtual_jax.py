"""Unmodified JAX on the virtual TPU. The scripts hold most of the assertions."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS, results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.mark.parametrize("jax", JAX_PYTHONS)
def test_one_host(slicerun, jax):
    python = JAX_PYTHONS[jax]
    flags = "--virtual", "v4-8", "--python", python
    env = {"SLICERUN_VIRTUAL_PYTHON": str(python)}
    run = slicerun("launch", *flags, SCRIPTS / "jax_one_host.py", env=env)
    assert "printed 42.0" in run.stdout
    assert "passed 18 checks" in run.stdout


@pytest.mark.parametrize(
    ("slice_type", "hosts", "devices"), [("v3-32", 4, 32), ("v6e-16", 4, 16), ("tpu7x-16", 2, 16)]
)
def test_pod_is_found_through_its_metadata(slicerun, slice_type, hosts, devices):
    run = slicerun("exec", "--virtual", slice_type, "--", "python", SCRIPTS / "jax_pod.py")
    places = results(run)
    assert [place["devices"] for place in places] == [devices] * hosts
    workers = {place["process"]: place["worker"] for place in places}
    assert sorted(workers) == sorted(workers.values()) == list(range(hosts))
    assert workers[0] != 0


def test_compilation_cache_outlives_the_pod(slicerun):
    script = slicerun.write(
        "cached.py",
        "import jax\n"
        "jax.monitoring.register_event_listener(lambda event, **_: print(event))\n"
        "print('RESULT', jax.pmap(lambda x: jax.lax.psum(x, 'i'), 'i')(jax.numpy.arange(4))[1])\n",
    )
    env = {
        "JAX_COMPILATION_CACHE_DIR": str(slicerun.folder / "cache"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    first, second = (slicerun("launch", "--virtual", "v4-8", script, env=env) for _ in range(2))
    assert results(first) == results(second) == [6]
    assert "cache_misses" in first.stdout
    assert "cache_hits" in second.stdout and "cache_misses" not in second.stdout
    assert not list(slicerun.folder.glob(".cache/slicerun/compiled-*/*")), "the user's folder wins"
