"""MaxText from its wheel, unmodified, gives the losses of its run on one CPU device."""

import json
import re

import pytest

from conftest import ROOT
from cpu_reference import run_on_cpu

pytestmark = pytest.mark.frameworks

PYTHON = ROOT / ".venv-maxtext/bin/python"
STEPS = 4
SETTINGS = {
    "dataset_type": "synthetic",
    "steps": STEPS,
    "learning_rate": 0.01,
    "dtype": "float32",
    "max_target_length": 128,  # any shorter, and it uses no kernel for attention
    "vocab_size": 256,
    "base_emb_dim": 128,
    "base_mlp_dim": 128,
    "base_num_decoder_layers": 1,
    "base_num_query_heads": 2,
    "base_num_kv_heads": 2,
    "jax_cache_dir": "",
    # These two report to Google Cloud, whose clients the environment lacks as well.
    "enable_goodput_recording": False,
    "monitor_goodput": False,
}
ON_CPU = {"hardware": "cpu", "skip_jax_distributed_system": True, "enable_checkpointing": False}


def train(folder, name, **settings):
    settings |= {"run_name": name, "base_output_directory": folder}
    settings["metrics_file"] = folder / f"{name}.jsonl"
    words = (f"{key}={value}" for key, value in (SETTINGS | settings).items())
    return "-m", "maxtext.trainers.pre_train.train", *words


def losses(path):
    """Every host writes each step."""
    rows = map(json.loads, path.read_text().splitlines())
    return {row["step"]: row["learning/loss"] for row in rows}


def trains_as_on_the_cpu(slicerun, kind, devices, model, **on_tpu):
    """Returns the training step as the TPU got it."""
    folder = slicerun.folder
    job = train(folder, "tpu", per_device_batch_size=1, **model, **on_tpu)
    env = {"JAX_DUMP_IR_TO": str(folder / "programs")}
    slicerun("launch", "--virtual", kind, "--python", PYTHON, *job, env=env, timeout=600)
    run_on_cpu(
        slicerun, PYTHON, *train(folder, "cpu", per_device_batch_size=devices, **model, **ON_CPU)
    )
    expected = losses(folder / "cpu.jsonl")
    assert len(expected) == STEPS
    assert expected[STEPS - 1] < expected[0] - 0.1
    assert losses(folder / "tpu.jsonl") == pytest.approx(expected, rel=1e-4)
    return next(folder.glob("programs/*train_step*")).read_text()


def test_its_default_attention_and_checkpoints_on_a_pod(slicerun):
    step = trains_as_on_the_cpu(slicerun, "v4-16", 8, {})
    assert re.search("splash_mha_fwd.*splash_mha_dkv", step, re.DOTALL)
    assert (slicerun.folder / f"tpu/checkpoints/{STEPS - 1}/_CHECKPOINT_METADATA").exists()


def test_a_mixture_of_experts_with_expert_parallelism(slicerun):
    model = {"decoder_block": "mixtral", "num_experts": 4, "num_experts_per_tok": 2}
    model |= {"base_moe_mlp_dim": 128}
    on_tpu = {"ici_expert_parallelism": 4, "enable_checkpointing": False}
    step = trains_as_on_the_cpu(slicerun, "v5e-4", 4, model, **on_tpu)
    assert "@ragged_all_to_all" in step
    assert "megablox" in step
