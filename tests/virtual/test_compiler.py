"""The virtual TPU's compiler, for a user who has no JAX."""

import json
import os
import subprocess
import sys

import pytest

from conftest import EXECUTABLE

pytestmark = pytest.mark.frameworks

BUILD = EXECUTABLE.parents[1]
UV = os.environ.get("UV", BUILD / "tools/bin/uv")
CHECKS = "test", "--native", "--virtual", "v5e-1"
MAKING = "making the virtual TPU's compiler"


@pytest.fixture
def bare(slicerun):
    """The `bin` of an empty environment. slicerun is installed there, away from the checkout."""
    prefix = slicerun.folder / "env"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", prefix], check=True)
    subprocess.run(
        ["cmake", "--install", BUILD, "--prefix", prefix], check=True, stdout=subprocess.DEVNULL
    )
    slicerun.path = str(prefix / "bin/slicerun")
    slicerun.env.update(PATH=str(prefix / "bin"), UV_PYTHON_DOWNLOADS="never")
    slicerun.env.pop("SLICERUN_VIRTUAL_PYTHON", None)
    slicerun.env.setdefault("UV_CACHE_DIR", subprocess.getoutput(f"{UV} cache dir"))
    mirror = subprocess.getoutput(f"{BUILD}/tools/bin/pip config get global.index-url")
    if (mirror := os.environ.get("PIP_INDEX_URL", mirror)).startswith("http"):
        slicerun.env.setdefault("UV_DEFAULT_INDEX", mirror)
    return prefix / "bin"


def diagnose(slicerun, **options):
    report = slicerun("doctor", "--json", "--virtual", "v4-16", status=None, **options).stdout
    (finding,) = (f for f in json.loads(report)["findings"] if f["check"] == "compiler")
    return finding


def test_without_uv_the_fix_leaves_jax_alone(slicerun, bare):
    finding = diagnose(slicerun)
    assert (finding["level"], finding["workers"]) == ("error", [0, 1])
    assert "`pip install uv`" in finding["hint"]
    said = slicerun("launch", "--virtual", "v5e-1", slicerun.write("t.py", "import jax"), status=2)
    assert finding["hint"] in said.stderr


def test_a_compiler_that_is_named_is_not_replaced(slicerun, bare):
    (bare / "uv").symlink_to(UV)
    env = {"SLICERUN_VIRTUAL_PYTHON": str(bare / "python")}
    run = slicerun(*CHECKS, env=env, status=1)
    assert f"SLICERUN_VIRTUAL_PYTHON names {bare}/python" in run.stdout + run.stderr
    assert MAKING not in run.stderr


def test_one_is_made_once_though_a_try_failed_and_two_jobs_race(slicerun, bare):
    (bare / "uv").symlink_to(UV)
    assert diagnose(slicerun)["level"] == "warning"
    offline = {"UV_OFFLINE": "1", "UV_NO_CACHE": "1"}
    failed = slicerun(*CHECKS, env=offline, status=1)
    assert "uv could not make the virtual TPU's compiler" in failed.stdout + failed.stderr

    jobs = [slicerun.start(*CHECKS) for _ in range(2)]
    outputs = [job.communicate() for job in jobs]
    assert all("6 of 6 checks passed" in stdout for stdout, _ in outputs), outputs
    assert sum(stderr.count(MAKING) for _, stderr in outputs) == 1
    assert diagnose(slicerun)["message"].endswith("slicerun/compiler-1/env/bin/python")
    assert not list(bare.parent.glob("lib/*/site-packages/jax*"))
