"""Parameter counts and largest layers, against Transformers and Accelerate themselves."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks

GPT_OSS_20B = {"model_type": "gpt_oss", "num_hidden_layers": 24, "num_local_experts": 32}


SCRIPT = Path(__file__).parent / "scripts/random_models.py"
CONFIGS_PER_CLASS = os.environ.get("CONFIGS_PER_CLASS", "4")


def test_counts_equal_those_of_transformers(slicerun):
    env = {**slicerun.env, "HF_HUB_OFFLINE": "1", "PJRT_DEVICE": "CPU", "USE_TORCH_XLA": "0"}
    subprocess.run(
        [sys.executable, SCRIPT, slicerun.folder, CONFIGS_PER_CLASS], env=env, check=True
    )
    cases = json.loads((slicerun.folder / "cases.json").read_text())
    assert len(cases) > 70

    differences = []
    for case in cases:
        result = slicerun("estimate-memory", case["path"], "--dtypes", "float32", "--json")
        answer = json.loads(result.stdout)
        ours = (
            answer["parameters"],
            answer["dtypes"][0]["largest_layer"],
            answer["parameters_exact"],
        )
        if ours != (case["parameters"], case["largest_layer"], True):
            differences.append((ours, case))
    assert differences == []


@pytest.mark.parametrize(
    ("config", "parameters", "length"),
    [
        ({"model_type": "vit", "num_labels": 1000}, 86_567_656, 196),
        (GPT_OSS_20B, 20_914_757_184, 512),
    ],
)
def test_another_family_is_counted_by_the_installed_transformers(
    slicerun, config, parameters, length
):
    slicerun.write("config.json", json.dumps(config))
    answer = json.loads(slicerun("estimate-memory", ".", "--json").stdout)
    assert (answer["parameters"], answer["parameters_exact"]) == (parameters, True)
    assert answer["sequence_length"] == length
