"""Where a script is cut, so that the TPU's runtime can start in between."""

import sys

import pytest

from conftest import ROOT

sys.path.insert(0, str(ROOT / "python"))
from slicerun._task.script import Script


@pytest.mark.parametrize(
    ("prologue", "body"),
    [
        ('"""Doc."""\nimport os, torch\nos.environ["A"] = "1"', "x = torch.ones(1)\nimport json"),
        ("import logging, os\nlog = logging.getLogger()\nos.environ.setdefault('A', '1')", "n = 1"),
        ("import os\ndef f(): ...\ntry:\n    import torch\nexcept ImportError:\n    pass", "f()"),
        ("import os", "def f(): ...\nf()\nos.environ['A'] = '1'"),
        ("import torch_xla.runtime as xr", "rank = xr.global_ordinal()\nimport os"),
        ("from library import *", "start()\nimport os"),
        ("import sys", "state = []\nif __name__ == '__main__':\n    import torch"),
    ],
)
def test_settings_come_before_the_runtime_and_devices_after(prologue, body):
    script = Script("t.py", f"{prologue}\n{body}\n", {})
    last_line = prologue.count("\n") + 1
    assert max(line or 0 for *_, line in script.prologue.co_lines()) == last_line
    assert min(line for *_, line in script.body.co_lines() if line) == last_line + 1
