"""MaxText from its wheel, unmodified, with its own Llama 2 70B on 256 devices."""

import json
import re

import pytest

from conftest import ROOT

pytestmark = pytest.mark.frameworks

PYTHON = ROOT / ".venv-maxtext/bin/python"
DEVICES = 256
SETTINGS = {
    "model_name": "llama2-70b",
    "dataset_type": "synthetic",
    "steps": 1000,
    "per_device_batch_size": 1,
    "max_target_length": 2048,
    "remat_policy": "minimal",
    "run_name": "run",
    # These two report to Google Cloud, whose clients the environment lacks as well.
    "enable_goodput_recording": False,
    "monitor_goodput": False,
}


def test_the_report_agrees_with_maxtexts_own_counts(slicerun):
    folders = {"base_output_directory": slicerun.folder, "jax_cache_dir": slicerun.folder / "cache"}
    words = (f"{key}={value}" for key, value in (SETTINGS | folders).items())
    flags = "--json", "--accelerator-type", "v5p-512", "--python", PYTHON
    result = slicerun("rehearse", *flags, "-m", "maxtext.trainers.pre_train.train", *words)
    report = json.loads(result.stdout)
    parameters = 1e9 * float(re.search(r"number parameters: ([\d.]+) billion", result.stderr)[1])
    flops = 1e12 * float(re.search(r"Total TFLOPs: ([\d.]+)", result.stderr)[1])
    assert report["resident_bytes"] == pytest.approx(12 * parameters / DEVICES, rel=0.01)
    assert report["flops_per_step"] == pytest.approx(flops * DEVICES, rel=0.05)
    assert (report["verdict"], report["programs_per_step"]) == ("fits", 1)
    assert not list(slicerun.folder.glob("cache/*"))
