"""TorchTPU's jobs rehearse with no weights and no peers."""

import sys

import pytest

from conftest import ROOT
from outputs import check_ranks

pytestmark = pytest.mark.torch_tpu

PYTHON = ROOT / ".venv-torch-tpu/bin/python"


def test_a_rank_of_ddp_waits_for_no_other(slicerun):
    slicerun.env["SLICERUN_VIRTUAL_PYTHON"] = sys.executable
    weights = buckets = 2**30
    resident = check_ranks(slicerun, "torch_ranks.py", "--python", PYTHON)["resident_bytes"]
    assert resident == pytest.approx(weights + buckets, rel=0.001)
