"""The repairs for JAX, with its newest release."""

import sys
from pathlib import Path

import pytest

from conftest import ROOT
from cpu_reference import run_on_cpu
from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
NEWEST = ROOT / ".venv-newest/bin/python"

COUNT_HITS = """
import jax

events = []
jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
jax.distributed.initialize()
value = jax.jit(lambda x: x * 41 + 3)(1.0).item()
print("RESULT", [value, events.count("/jax/compilation_cache/cache_hits")])
"""


@pytest.fixture
def launch(slicerun):
    slicerun.env["KERAS_HOME"] = str(slicerun.folder)

    def launch(script, skipped="", python=NEWEST, status=0):
        env = {"SLICERUN_SKIP_REPAIRS": skipped}
        flags = "--virtual", "v4-16", "--python", python
        run = slicerun("launch", *flags, script, env=env, status=status)
        assert "does not fit" not in run.stderr
        return run

    return launch


def test_keras_initializes_and_trains_on_a_pod_as_on_the_cpu(slicerun, launch):
    first, second = results(launch(SCRIPTS / "keras_pod.py"))
    assert first == second
    assert not first["is_numbered_alike"]
    [expected] = results(run_on_cpu(slicerun, NEWEST, SCRIPTS / "keras_pod.py"))
    assert expected["losses"][-1] < expected["losses"][0]
    for name in "losses", "weights":
        assert first[name] == pytest.approx(expected[name], abs=1e-5)


def test_keras_does_not_initialize_without_the_repair(launch):
    run = launch(SCRIPTS / "keras_pod.py", skipped="jax-cpu-mesh", status=1)
    assert "in initialize_rng" in run.stderr


def test_the_pinned_jax_sums_over_the_hosts_cpus(slicerun, launch):
    script = slicerun.write(
        "sum.py",
        "import jax\n"
        "jax.distributed.initialize()\n"
        "total = jax.pmap(lambda x: jax.lax.psum(x, 'i'), 'i', devices=jax.devices('cpu'))\n"
        "print('RESULT', total(jax.numpy.ones(1)).item())\n",
    )
    assert results(launch(script, python=sys.executable)) == [2, 2]


@pytest.mark.parametrize(("skipped", "hits"), [("", 1), ("jax-cache", 0)])
def test_a_second_launch_finds_its_program_in_the_cache(slicerun, launch, skipped, hits):
    script = slicerun.write("count_hits.py", COUNT_HITS)
    launch(script, skipped)
    assert results(launch(script, skipped)) == [[44, hits]] * 2
