"""`slicerun doctor` against packages that are really installed, and a chip that JAX holds."""

import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from conftest import ROOT

pytestmark = pytest.mark.frameworks


HOLDER = """
import os, subprocess, sys, jax
jax.devices()
print("I am", os.getpid(), flush=True)
for words in ["doctor"], ["launch", __file__]:
    print("status", subprocess.run([sys.argv[1], *words], stderr=1).returncode, flush=True)
"""


def test_torch_of_one_release_under_torch_xla_of_another(slicerun):
    venv.create(slicerun.folder / "mixed", symlinks=True)
    python = slicerun.folder / "mixed/bin/python"
    site = next(slicerun.folder.glob("mixed/lib/*/site-packages"))
    (site / "old.pth").write_text(str(next(ROOT.glob(".venv-2.5/lib/*/site-packages"))))
    for pattern in "torch_xla*", "_XLAC*":
        for path in Path(sysconfig.get_path("purelib")).glob(pattern):
            (site / path.name).symlink_to(path)

    script = slicerun.write("train.py", "import torch_xla")
    failed = subprocess.run([python, script], capture_output=True, text=True, check=False)
    assert "undefined symbol" in failed.stderr
    assert "[abi-mismatch]" in slicerun("doctor", "--python", python, status=1).stdout
    launch = slicerun("launch", "--virtual", "v4-8", "--python", python, script, status=2)
    assert "are from different releases" in launch.stderr


def test_a_chip_that_jax_holds(slicerun):
    script = slicerun.write("holder.py", HOLDER)
    output = slicerun("exec", "--virtual", "v5e-1", "--", "python", script, slicerun.path).stdout
    pid = output.partition("I am ")[2].split()[0]
    assert output.count(f"pid {pid} (user ") == 2
    assert "status 1\n" in output
    assert "status 2\n" in output
