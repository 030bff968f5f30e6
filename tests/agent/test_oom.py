"""The kernel really kills a worker, or its child, in a small memory cgroup."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.system


LIMIT = str(64 << 20)
HOG = f"{sys.executable} -c 'b\"x\" * (1 << 30)'"


@pytest.fixture
def cgroup():
    """Version 1 nests it in our own. Version 2 lets only a group without processes do that."""
    lines = Path("/proc/self/cgroup").read_text().splitlines()
    groups = dict(line.split(":", 2)[1:] for line in lines)
    name = f"slicerun-test-{os.getpid()}"
    if "memory" in groups:
        folder = Path(f"/sys/fs/cgroup/memory{groups['memory']}", name)
        settings = {"memory.limit_in_bytes": LIMIT, "memory.swappiness": "0"}
    else:
        folder = Path("/sys/fs/cgroup", Path(groups[""].lstrip("/")).parent, name)
        settings = {"memory.max": LIMIT, "memory.swap.max": "0"}
    folder.mkdir()
    try:
        for setting, value in settings.items():
            (folder / setting).write_text(value)
        yield folder
    finally:
        folder.rmdir()


@pytest.mark.parametrize(
    ("script", "status", "victim"),
    [(f"exec {HOG}", 137, "it:"), (f"{HOG}; exit 1", 1, "a process that it")],
    ids=["worker", "child"],
)
def test_an_out_of_memory_kill_is_named(slicerun, cgroup, script, status, victim):
    enter = ["sh", "-c", f'echo $$ > {cgroup}/cgroup.procs && exec "$@"', "sh"]
    launch = [slicerun.path, "launch", "--cpu", "--no_python", "sh", "-c", script]
    result = subprocess.run(
        enter + launch, env=slicerun.env, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == status, result.stderr
    assert "host-oom" in result.stderr
    assert f"out-of-memory killer ended {victim}" in result.stderr
