"""Unchanged Trainer and Accelerate scripts train sharded, and match one process on the CPU."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from safetensors.numpy import load_file

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
TRAINER = SCRIPTS / "trainer_llama.py"
LOOP = SCRIPTS / "accelerate_sharded.py"
LLAMA_7B = 6_738_415_616
DEVICES = 8
STEPS = "--max_steps", 3, "--logging_steps", 1, "--learning_rate", 1e-3, "--disable_tqdm", True
RELOAD = """
import sys, transformers
_, info = transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], output_loading_info=True)
assert not any(info.values()), info
"""


def on_cpu(*words):
    run = subprocess.run(
        [sys.executable, *map(str, words)],
        env={**os.environ, "USE_TORCH_XLA": "0", "HF_HUB_OFFLINE": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run


def batch(size):
    return "--per_device_train_batch_size", size, "--per_device_eval_batch_size", size


class Llama:
    def __init__(self, folder, *shape):
        self.folder = folder
        self.parameters = int(on_cpu(SCRIPTS / "make_llama.py", folder / "model", *shape).stdout)
        self.flag = "--model_name_or_path", folder / "model"

    def train_on_cpu(self, *flags):
        output = "--output_dir", self.folder / "cpu"
        return results(on_cpu(TRAINER, *self.flag, *STEPS, *flags, *batch(DEVICES), *output))[0]

    def hbm(self, slicerun, slice_type):
        """The slice's HBM, smaller by as much as this model is smaller than LLaMA-7B."""
        real = json.loads(slicerun("topology", slice_type, "--json").stdout)["hbm_bytes_per_device"]
        return "--virtual", slice_type, "--virtual-hbm", real * self.parameters // LLAMA_7B


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    llama = Llama(tmp_path_factory.mktemp("deep"), 16)
    llama.expected = llama.train_on_cpu()
    return llama


@pytest.fixture(scope="module")
def shallow(tmp_path_factory):
    return Llama(tmp_path_factory.mktemp("shallow"), 2, "tied")


@pytest.fixture(scope="module")
def loop_on_cpu(shallow):
    flags = "--samples", 27, "--batch_size", DEVICES, "--save", shallow.folder / "state"
    return results(on_cpu(LOOP, *shallow.flag, *flags))[0]


def hbm_samples(slicerun):
    """The bytes in use on the fullest device of each host, from the virtual TPU's ledger."""
    events = json.loads((slicerun.folder / "trace.json").read_text())["traceEvents"]
    return [event["args"]["bytes"] for event in events if event["name"] == "HBM"]


def assert_same_weights(folder, expected_folder):
    saved, expected = (load_file(f / "model.safetensors") for f in (folder, expected_folder))
    for name, weights in expected.items():
        assert abs(saved[name] - weights).mean() < 1e-5, name


def test_a_model_too_large_for_one_core_is_warned_about_and_diagnosed(slicerun, deep):
    torchrun = "--nproc_per_node=1", "--master_port=23456"
    own = *deep.flag, "--bf16", True, "--model_max_length", 16
    flags = *deep.hbm(slicerun, "v3-8"), *torchrun, TRAINER, *own, *batch(1)
    said = slicerun("launch", *flags, "--output_dir", "out", status=1).stderr
    warning = said.partition("logs are in")[0]
    assert "cannot fit as planned" in warning
    assert "launch on all 8 devices, and not 1, with --shard fsdp" in warning
    diagnosis = said.partition("slicerun: diagnosis")[2]
    assert "hbm-oom" in diagnosis
    assert "--shard auto" in diagnosis


@pytest.mark.parametrize(("slice_type", "hosts"), [("v3-8", 1), ("v4-16", 2)])
def test_with_shard_auto_it_trains(slicerun, deep, slice_type, hosts):
    flags = *deep.hbm(slicerun, slice_type), "--trace-file", "trace.json", "--shard", "auto"
    own = *deep.flag, *STEPS, *batch(1), "--model_max_length", 16, "--save_strategy", "no"
    run = slicerun("launch", *flags, TRAINER, *own, "--output_dir", "out", timeout=600)
    assert "16 layers of LlamaDecoderLayer): fsdp over 8 devices" in run.stderr
    assert [r["losses"] for r in results(run)] == [
        pytest.approx(deep.expected["losses"], abs=1e-3)
    ] * hosts

    weights = 4 * deep.parameters
    assert 3 * weights / DEVICES <= max(hbm_samples(slicerun)) < 4.2 * weights / DEVICES
    assert_same_weights(slicerun.folder / "out", deep.folder / "cpu")
    on_cpu("-c", RELOAD, slicerun.folder / "out")


def test_a_pod_resumes_accumulates_evaluates_and_keeps_weights_tied(slicerun, shallow):
    flags = "--gradient_accumulation_steps", 2, "--gradient_checkpointing", "--do_eval"
    flags += "--eval_strategy", "steps", "--eval_steps", 1, "--save_steps", 1
    flags += ("--load_best_model_at_end",)
    expected = shallow.train_on_cpu(*flags)
    start = shutil.copytree(shallow.folder / "cpu/checkpoint-1", slicerun.folder / "start")
    flags += "--resume_from_checkpoint", start, "--output_dir", "out"

    launch = "launch", "--virtual", "v4-16", "--shard", "fsdp", TRAINER
    run = slicerun(*launch, *shallow.flag, *STEPS, *batch(1), *flags)
    assert "with gradient checkpointing" in run.stderr
    assert len(results(run)) == 2
    for result in results(run):
        assert result["losses"] == pytest.approx(expected["losses"], abs=1e-3)
        assert result["eval_loss"] == pytest.approx(expected["eval_loss"], abs=1e-3)
    assert_same_weights(slicerun.folder / "out", shallow.folder / "cpu")
    assert not [*slicerun.folder.glob("out/**/*.part"), *slicerun.folder.glob("out/.slicerun-*")]


@pytest.mark.parametrize("sharding", ["replicated", "optimizer", "fsdp"])
def test_an_accelerate_loop_holds_what_was_estimated(slicerun, shallow, loop_on_cpu, sharding):
    flags = "--virtual", "v3-8", "--shard", sharding, "--trace-file", "trace.json"
    run = slicerun("launch", *flags, LOOP, *shallow.flag, "--samples", 27, "--save", "state")
    [result] = results(run)
    assert result["losses"] == pytest.approx(loop_on_cpu["losses"], abs=1e-3)
    assert result["rate"] == pytest.approx(loop_on_cpu["rate"])

    estimate = slicerun("estimate-memory", shallow.flag[1], "--virtual", "v3-8", "--json")
    plan = next(p for p in json.loads(estimate.stdout)["plans"] if p["sharding"] == sharding)
    state = plan["weights"] + plan["gradients"] + plan["optimizer"]
    assert hbm_samples(slicerun)[-1] == pytest.approx(state, rel=0.05)
