"""A relaunch of real JAX and torch_xla compiles nothing, and gives the same results."""

import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


class Launch(NamedTuple):
    results: list
    compiles: set  # each rank's counts, from the trace's table
    cached: set
    real_compiles: int  # XLA's own, in the executor
    stderr: str


def column(run, name):
    heading, rest = re.search(r"(?m)^ +(ranks? .*)\n((?: +\d.*\n)+)", run.stderr).groups()
    index = re.split(r" {2,}", heading).index(name)
    cells = [re.split(r" {2,}", row.strip())[index] for row in rest.splitlines()]
    return {int(number) for cell in cells for number in cell.split("-")}


@pytest.fixture
def launch(slicerun):
    command = shlex.join([sys.executable, str(SCRIPTS / "counting_python.py")])
    python = slicerun.write("counting", f'#!/bin/sh\nexec {command} "$@"\n')
    python.chmod(0o755)

    def launch(*arguments):
        log = slicerun.write("compiles", "")
        env = {"SLICERUN_VIRTUAL_PYTHON": str(python), "COMPILES": str(log)}
        run = slicerun("launch", "--trace", "--virtual", *arguments, env=env)
        counts = column(run, "compiles"), column(run, "cached"), log.read_text().count("\n")
        return Launch(sorted(results(run)), *counts, run.stderr)

    return launch


def entries(slicerun, pattern):
    return sorted((slicerun.folder / ".cache/slicerun/compiled-1").glob(pattern))


def test_jax_on_every_host(slicerun, launch):
    job = "v4-16", SCRIPTS / "cache_jax.py"
    first, second = launch(*job), launch(*job)
    assert len(first.results) == 2 and first.results == second.results
    assert first.real_compiles == 3  # the step for all 8 devices, and each process's own
    assert (second.compiles, second.cached, second.real_compiles) == ({0}, {2}, 0)

    for entry in entries(slicerun, "jax-*"):
        entry.write_bytes(entry.read_bytes()[:100])
    third = launch(*job)
    assert (third.results, third.real_compiles) == (first.results, 3)
    assert all(entry.stat().st_size > 100 for entry in entries(slicerun, "jax-*"))


def test_torch_xla_with_two_ranks_in_each_process(slicerun, launch):
    job = "v3-8", "--chips", "0,1", SCRIPTS / "cache_torch.py"
    first = launch(*job)
    assert len(first.results) == 4
    assert first.real_compiles == 1  # the step, for all four devices
    assert len(entries(slicerun, "*")) == 2

    second = launch(*job)
    assert second.results == first.results
    assert (second.compiles, second.real_compiles) == ({0}, 0) and min(second.cached) > 0


def test_a_child_of_spawn_replaces_a_damaged_entry(slicerun, launch):
    script = slicerun.write(
        "spawning.py",
        f"import sys; sys.path.append({str(SCRIPTS)!r})\n"
        "import torch_xla, cache_torch\n"
        "if __name__ == '__main__': torch_xla.launch(cache_torch.main, start_method=sys.argv[1])\n",
    )
    first = launch("v5e-1", script, "spawn")
    (entry,) = entries(slicerun, "*")
    damaged = bytearray(entry.read_bytes())
    damaged[-100] ^= 1
    entry.write_bytes(damaged)
    second = launch("v5e-1", script, "fork")
    assert (second.results, second.compiles, second.cached) == (first.results, {1}, {0})
    assert entries(slicerun, "*") == [entry] and entry.read_bytes() != damaged
