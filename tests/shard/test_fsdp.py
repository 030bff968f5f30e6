"""Under TorchTPU, unchanged scripts train with FSDP2 and leave what they leave on CPUs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from comparison import assert_same_files, differences, read
from conftest import ROOT, Slicerun

pytestmark = pytest.mark.torch_tpu

PYTHON = ROOT / ".venv-torch-tpu/bin/python"
SCRIPTS = Path(__file__).parent / "scripts"
ORDINARY = ROOT / "tests/repairs/ordinary"
HABITS = SCRIPTS / "habits.py"
LLAMA_7B = 6_738_415_616
LAYERS = 8
SLICE = "tpu7x-2"
TORCH_XLA = "--virtual", "v5e-4", "--chips", "0,1"
CPUS = "--cpu", "--num_processes", 2, "--python", PYTHON, "--env", "TORCH_DEVICE_BACKEND_AUTOLOAD=0"

# In the order that they run in: late_save ends the process group.
PARTS = {
    ORDINARY / "with_accelerate.py": ("accumulation", "evaluation", "checkpoints"),
    ORDINARY / "with_trainer.py": ("lora",),
    HABITS: ("lone_saves", "factored", "mixed_precision", "late_save"),
}


class Jobs:
    """They share a folder and a compilation cache, and each runs several scripts."""

    def __init__(self, folder):
        self.folder = folder
        self.slicerun = Slicerun(folder)
        self.slicerun.env.update(HF_HUB_OFFLINE="1", SLICERUN_VIRTUAL_PYTHON=sys.executable)
        make = sys.executable, SCRIPTS / "make_llama.py", folder / "model", str(LAYERS)
        env = {**self.slicerun.env, "USE_TORCH_XLA": "0"}
        parameters = int(subprocess.check_output(make, env=env))
        # The slice's HBM, smaller by as much as this model is smaller than LLaMA-7B.
        real = json.loads(self.slicerun("topology", SLICE, "--json").stdout)["hbm_bytes_per_device"]
        hbm = real * parameters // LLAMA_7B
        self.torch_tpu = "--virtual", SLICE, "--virtual-hbm", hbm, "--python", PYTHON

    def run(self, flags, *commands, status=0):
        words = SCRIPTS / "several.py", *(word for each in commands for word in ("then", *each))
        said = self.slicerun("launch", *flags, *words, status=status, timeout=900).stderr
        assert "is left out" not in said
        return said

    def assert_same_llama(self, folder):
        """On average, since Adam turns the rounding of a gradient near zero into a whole step."""
        last = [self.folder / each / "llama/checkpoint-3" for each in (folder, "cpu")]
        saved, expected = (read(path / "model.safetensors") for path in last)
        assert saved.keys() == expected.keys()
        for name, weights in expected.items():
            assert (saved[name] - weights).abs().mean() < 1e-6, name
        losses, expected_losses = (
            [row["loss"] for row in read(path / "trainer_state.json")["log_history"]]
            for path in last
        )
        assert losses == pytest.approx(expected_losses, abs=1e-3)

    def assert_same_loop(self, folder, epoch):
        for name in "model.safetensors", "optimizer.bin", "scheduler.bin":
            pair = (read(self.folder / each / f"loop/{epoch}" / name) for each in (folder, "cpu"))
            assert not list(differences(*pair, name, 2e-5))


def llama(folder, earlier=None, step=None):
    return (
        *(SCRIPTS / "trainer_llama.py", "--model_name_or_path", "model", "--model_max_length", 16),
        *("--output_dir", f"{folder}/llama", "--per_device_train_batch_size", 1),
        *("--learning_rate", 1e-3, "--max_steps", 3, "--save_steps", 1, "--logging_steps", 1),
        *(("--resume_from_checkpoint", f"{earlier}/llama/checkpoint-{step}") if earlier else ()),
    )


def loop(folder, epoch, earlier=None):
    resume = [f"{earlier}/loop"] if earlier else []
    return SCRIPTS / "resumable.py", f"{folder}/loop", epoch, *resume


def all_parts(folder):
    return [(script, folder, part) for script, parts in PARTS.items() for part in parts]


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("fsdp"))
    yield jobs
    jobs.slicerun.close()


@pytest.fixture(scope="module")
def sharded(jobs):
    jobs.run(CPUS, llama("cpu"), loop("cpu", 3), *all_parts("cpu"))
    flags = *jobs.torch_tpu, "--trace-file", "trace.json", "--shard", "auto"
    commands = llama("auto"), loop("auto", 1), (HABITS, "auto", "lone_run"), *all_parts("auto")
    said = jobs.run(flags, *commands)
    assert f"{LAYERS} layers of LlamaDecoderLayer): fsdp over 2 devices" in said
    return jobs.folder / "auto"


def test_a_model_too_large_for_one_device_is_warned_about_and_diagnosed(jobs):
    said = jobs.run((*jobs.torch_tpu, "--shard", "replicated"), llama("replicated"), status=1)
    warning = said.partition("logs are in")[0]
    assert "cannot fit as planned" in warning
    assert "launch with --shard fsdp" in warning
    assert "hbm-oom" in said.partition("slicerun: diagnosis")[2]


def test_with_shard_auto_it_trains_in_about_what_was_estimated(jobs, sharded):
    jobs.assert_same_llama(sharded)
    jobs.assert_same_loop(sharded, 1)
    question = "model", "--virtual", SLICE, "--backend", "torch_tpu", "--seq-len", 16, "--json"
    plans = json.loads(jobs.slicerun("estimate-memory", *question).stdout)["plans"]
    plan = next(plan for plan in plans if plan["sharding"] == "fsdp")
    events = json.loads((jobs.folder / "trace.json").read_text())["traceEvents"]
    peak = max(event["args"]["bytes"] for event in events if event["name"] == "HBM")
    assert plan["weights"] + plan["gradients"] + plan["optimizer"] < peak
    assert peak < 1.25 * plan["bytes_per_device"]  # the host may run ahead of the device


@pytest.mark.parametrize("part", [part for parts in PARTS.values() for part in parts])
def test_a_script_leaves_what_two_cpus_do(jobs, sharded, part):
    tolerance = 5e-3 if part == "mixed_precision" else 2e-5
    assert_same_files(sharded / part, jobs.folder / "cpu" / part, tolerance)


def test_a_rank_that_runs_the_model_alone_is_told_why_it_cannot(sharded):
    assert "rank 0 runs the model while rank 1 waits" in (sharded / "lone_run/0.txt").read_text()


def test_each_backend_resumes_the_others_checkpoints(jobs, sharded):
    jobs.run((*TORCH_XLA, "--shard", "fsdp"), llama("xla", sharded, 1), loop("xla", 2, sharded))
    jobs.assert_same_llama("xla")
    jobs.assert_same_loop("xla", 2)

    flags = *jobs.torch_tpu, "--shard", "optimizer", "--gradient-checkpointing"
    said = jobs.run(flags, llama("back", "xla", 2), loop("back", 3, "xla"))
    assert "optimizer over 2 devices, with gradient checkpointing" in said
    jobs.assert_same_llama("back")
    jobs.assert_same_loop("back", 3)
