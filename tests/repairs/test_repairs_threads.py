"""The two threads that drive a v3 chip must see what two processes on the CPU see."""

import ctypes
import random
from pathlib import Path

import numpy
import pytest
import torch

from conftest import ROOT, Slicerun
from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
CHECKS = {
    "thread-random": "random",
    "thread-numpy-random": "numpy_random",
    "thread-torch-random": "torch_random",
    "thread-argv": "argv",
    "thread-variables": "variables",
    "thread-directory": "directory",
    "thread-logging": "logging",
    "thread-signals": "signals",
    "thread-imports": "imports",
    "thread-output": "output",
    "thread-empty-weights": "empty_weights",
    "thread-loading": "loading",
    "thread-process-group": "process_group",
}
# A container may forbid a thread a working directory of its own (CLONE_FS).
if ctypes.CDLL(None).unshare(0x200):
    del CHECKS["thread-directory"]
ALL = ["first_draws", *CHECKS.values()]
WITHOUT_MODELS = [check for check in ALL if check not in ("empty_weights", "loading")]
TWO_PROCESSES = "--cpu", "--num_processes", 2
ONE_CHIP = "--virtual", "v3-8", "--num_processes", 2


@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Returns what each check gave on the two ranks."""

    def run(flags, checks, script="two_threads.py", skipped=()):
        slicerun = Slicerun(tmp_path_factory.mktemp("threads"))
        env = {"MEETING_FOLDER": str(slicerun.folder), "SLICERUN_SKIP_REPAIRS": ",".join(skipped)}
        try:
            job = slicerun("launch", *flags, SCRIPTS / script, *checks, env=env)
        finally:
            slicerun.close()
        assert "does not fit" not in job.stderr
        seen = dict(results(job))
        return {check: [seen[0][check], seen[1][check]] for check in checks}

    return run


@pytest.fixture(scope="module")
def on_cpu(launch):
    seen = launch(TWO_PROCESSES, ALL)
    assert "'error':" not in str(seen)
    return seen


@pytest.fixture(scope="module")
def repaired(launch):
    return launch(ONE_CHIP, [*ALL[:1], "device_draws", *ALL[1:]])


@pytest.fixture(scope="module")
def unrepaired(launch):
    return launch(ONE_CHIP, ALL, skipped=CHECKS)


@pytest.mark.parametrize("repair", CHECKS)
def test_two_threads_see_what_two_processes_do(on_cpu, repaired, repair):
    assert repaired[CHECKS[repair]] == on_cpu[CHECKS[repair]]


@pytest.mark.parametrize("repair", CHECKS)
def test_they_do_not_without_the_repair(on_cpu, unrepaired, repair):
    assert unrepaired[CHECKS[repair]] != on_cpu[CHECKS[repair]]


@pytest.mark.parametrize(
    ("repair", "check"), [("device-threads", "random"), ("thread-modules", "empty_weights")]
)
def test_the_repairs_that_others_rest_on_are_needed(launch, on_cpu, repair, check):
    assert launch(ONE_CHIP, [check], skipped=[repair])[check] != on_cpu[check]


def test_threads_that_nobody_seeded_draw_differently(repaired):
    assert all(first != second for first, second in zip(*repaired["first_draws"], strict=True))
    assert repaired["device_draws"][0] != repaired["device_draws"][1]


def test_an_argument_taken_between_the_imports_is_taken_once(slicerun):
    script = slicerun.write(
        "pop.py",
        "import sys\nfirst = sys.argv.pop(1)\nimport torch\n"
        "print('RESULT', [int(first), len(sys.argv)])\n",
    )
    assert results(slicerun("launch", *ONE_CHIP, script, 1, 2)) == [[1, 2]] * 2


def test_the_children_of_spawn_are_repaired_too(launch, on_cpu):
    checks = [check for check in WITHOUT_MODELS if check != "variables"]  # they have no RANK
    seen = launch(ONE_CHIP, checks, "two_threads_spawned.py")
    seeded = [
        random.Random(7).random(),
        numpy.random.RandomState(7).rand(),
        torch.rand(1, generator=torch.Generator().manual_seed(7)).item(),
    ]
    assert seen.pop("first_draws") == [seeded, seeded]
    assert seen == {check: on_cpu[check] for check in seen}


def test_the_oldest_torch_xla_is_repaired_too(launch):
    python = "--python", ROOT / ".venv-2.5/bin/python"
    checks = "torch_random", "variables", "process_group", "empty_weights"
    assert launch([*ONE_CHIP, *python], checks) == launch([*TWO_PROCESSES, *python], checks)
