"""libslicerun's loader on virtual slices. The checks are in native/loader.c."""

import re
import subprocess
from pathlib import Path

import pytest

from conftest import EXECUTABLE


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("loader") / "loader"
    build = EXECUTABLE.parents[1]
    source = Path(__file__).parent / "native/loader.c"
    flags = "-g", "-fsanitize=address,undefined", f"-I{build}/include", f"-L{build}/lib"
    libraries = "-lslicerun", "-lcmocka", f"-Wl,-rpath,{build}/lib"
    subprocess.run(["cc", *flags, source, *libraries, "-o", path], check=True)
    return path


@pytest.mark.parametrize(
    ("kind", "model", "devices"),
    [
        ("v3-8", "host", [8]),
        ("v3-8", "chip", [2] * 4),
        ("v4-16", "host", [4] * 2),
        ("v4-16", "chip", [1] * 8),
    ],
)
def test_the_loader(slicerun, program, kind, model, devices):
    flags = "--virtual", kind, "--process-model", model
    run = slicerun("launch", *flags, "--no_python", program)
    assert [int(count) for count in re.findall(r"passed on (\d+)", run.stdout)] == devices
