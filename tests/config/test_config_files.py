"""The real Accelerate loads what `slicerun config` writes."""

import json
import subprocess
import sys

import pytest

from terminal import Terminal

pytestmark = pytest.mark.frameworks


LOAD = """
import json, sys
from accelerate.commands.config.config_args import load_config_from_file

def load(path):
    try:
        return load_config_from_file(path).to_dict()
    except ValueError:
        return "refused"

print(json.dumps({path: load(path) for path in sys.argv[1:]}))
"""

OLD = """\
distributed_type: TPU
fp16: true
use_cpu: 'no'
gpu_ids: 0
dynamo_backend: inductor
ipex_config: {ipex: false}
deepspeed_config: {zero_stage: 3, clip: 0.5, device: 'no', offload: true}
"""

ANSWERS = {
    "tpu.yaml": ["tpu", "8", "bf16"],
    "cloud.json": ["cloud", "pod", "us-east5-a", "32", "no"],
    "gpu.yaml": ["gpu", "2", "1", "node0", "29501", "16", "fp16"],
    "cpu.yaml": ["cpu", "1", "4", "no"],
}

WANTED = {
    "tpu.yaml": {"distributed_type": "XLA", "num_processes": 8, "mixed_precision": "bf16"},
    "cloud.json": {"tpu_name": "pod", "tpu_zone": "us-east5-a", "tpu_use_cluster": True},
    "gpu.yaml": {"distributed_type": "MULTI_GPU", "machine_rank": 1, "main_process_port": 29501},
    "cpu.yaml": {"distributed_type": "MULTI_CPU", "use_cpu": True, "mixed_precision": "no"},
    "default.yaml": {"distributed_type": "NO", "num_processes": 1},
    "updated.yaml": {
        "distributed_type": "XLA",
        "mixed_precision": "fp16",
        "use_cpu": False,
        "gpu_ids": "0",
        "dynamo_config": {"dynamo_backend": "INDUCTOR"},
        "deepspeed_config": {"zero_stage": 3, "clip": 0.5, "device": "no", "offload": True},
    },
}


def test_accelerate_loads_every_kind_of_file(slicerun):
    for name, answers in ANSWERS.items():
        with Terminal(slicerun, "config", "--config_file", name) as terminal:
            terminal.expect("Where will jobs run")
            for answer in answers:
                terminal.answer(": ", answer)
            assert terminal.wait() == 0
    slicerun("config", "default", "--config_file", "default.yaml", env={"CUDA_VISIBLE_DEVICES": ""})
    slicerun.write("old.yaml", OLD)
    slicerun("config", "update", "--config_file", slicerun.write("updated.yaml", OLD))

    command = [sys.executable, "-c", LOAD, "old.yaml", *WANTED]
    loaded = json.loads(subprocess.check_output(command, cwd=slicerun.folder, env=slicerun.env))
    assert loaded["old.yaml"] == "refused"
    for name, wanted in WANTED.items():
        assert {key: loaded[name][key] for key in wanted} == wanted, name
