"""Unmodified JAX on several virtual slices."""

from pathlib import Path

import pytest

from virtual_support import JAX_PYTHONS, results

pytestmark = pytest.mark.frameworks

SCRIPT = Path(__file__).parent / "scripts/jax_multislice.py"


def places(slicerun, jax, *arguments):
    env = {"SLICERUN_VIRTUAL_PYTHON": str(JAX_PYTHONS[jax])}
    found = sorted(results(slicerun(*arguments, env=env)))
    profiles = slicerun.folder.glob("profile/**/*.xplane.pb")
    assert sorted(p.name for p in profiles) == [f"{name}.xplane.pb" for name, *_ in found]
    return found


def test_pods_find_each_other_through_their_metadata(slicerun):
    command = "exec", "--virtual", "v4-16", "--slices", 2, "--", JAX_PYTHONS["newest"], SCRIPT
    assert places(slicerun, "newest", *command) == [
        ["virtual-w-0", 0, 1],
        ["virtual-w-1", 0, 0],
        ["virtual-w-2", 1, 3],
        ["virtual-w-3", 1, 2],
    ]


def test_the_launcher_joins_slices(slicerun):
    command = "launch", "--virtual", "v6e-4", "--slices", 2, "--python", JAX_PYTHONS["oldest"]
    found = places(slicerun, "oldest", *command, SCRIPT)
    assert found == [["virtual-w-0", 0, 0], ["virtual-w-1", 1, 1]]
