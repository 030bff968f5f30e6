"""A torch_xla whose private names have changed. It is a stand-in."""

import pytest


@pytest.mark.parametrize("has_module", [False, True])
def test_the_default_cache_does_not_break_the_import(slicerun, has_module):
    imports = "from ._internal import tpu" if has_module else ""
    slicerun.write("site-packages/torch_xla/__init__.py", imports)
    if has_module:
        slicerun.write("site-packages/torch_xla/_internal/tpu.py", "")
    slicerun.env["PYTHONPATH"] = str(slicerun.folder / "site-packages")
    source = "import os, torch_xla\nprint('cache', 'SLICERUN_COMPILE_CACHE' in os.environ)"
    script = slicerun.write("train.py", source)
    job = slicerun("launch", "--virtual", "v4-8", "--process-model", "host", script)
    assert job.stdout.endswith("cache True\n")
    assert ("the repair torch-xla-cache does not fit" in job.stderr) == has_module
