"""The examples, which know nothing of slicerun, train on a virtual TPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks


EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def losses(output):
    return [float(loss) for loss in re.findall(r"step +\d+/\d+  loss (\S+)", output)]


def test_gpt2_matches_plain_pytorch(slicerun):
    command = EXAMPLES / "finetune_gpt2.py", "--dropout=0", "--steps=4"
    plain = subprocess.run(
        [sys.executable, *command, "--batch-size=8"],
        env={**os.environ, "USE_TORCH_XLA": "0", "ACCELERATE_USE_CPU": "1", "PJRT_DEVICE": "CPU"},
        capture_output=True,
        text=True,
    )
    assert "on 1 x cpu" in plain.stdout, plain.stderr
    expected = losses(plain.stdout)
    assert len(expected) == 4
    assert expected[0] < 5, "a model that was not pretrained would start near 11"

    run = slicerun("launch", "--virtual", "v4-8", *command, "--batch-size=2", timeout=900)
    assert "on 4 x xla" in run.stdout
    assert losses(run.stdout) == pytest.approx(expected, abs=1e-3)


def test_jax_transformer_learns(slicerun):
    run = slicerun("launch", "--virtual", "v3-32", EXAMPLES / "train_jax.py")
    assert "32 TPU v3 devices in 4 processes" in run.stdout
    first, *others, last = losses(run.stdout)
    assert len(others) == 19, "only one process reports"
    assert first > 5
    assert last < 2.3, "knowing only how frequent each byte is gives 3.1"
