"""The memory model against PyTorch's autograd and the virtual TPU's ledger."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def plans(slicerun, *arguments):
    return json.loads(slicerun("estimate-memory", *arguments, "--json").stdout)["plans"]


def test_activations_are_what_pytorch_saves(slicerun):
    run = subprocess.run(
        [sys.executable, SCRIPTS / "saved_for_backward.py"],
        cwd=slicerun.folder,
        env={**slicerun.env, "USE_TORCH_XLA": "0", "PJRT_DEVICE": "CPU"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    errors = {}
    for model, precision, batch, length, saved in results(run):
        flags = ["--precision", precision, "--batch-size", batch, "--sequence-length", length]
        flags += ["--backend", "torch_tpu"]  # which runs eagerly, and so keeps all of it
        for plan in plans(slicerun, model, *flags)[::3]:
            checkpoints = plan["gradient_checkpointing"]
            case = model, precision, batch, length, checkpoints
            errors[case] = plan["activations"] / saved[checkpoints] - 1
    sizes = sorted(map(abs, errors.values()))
    print(f"{len(sizes)} cases: median {sizes[len(sizes) // 2]:.1%}, worst {sizes[-1]:.1%}")
    assert len(errors) == 510
    assert {case: round(e, 2) for case, e in errors.items() if abs(e) > 0.15} == {}


@pytest.mark.parametrize(
    ("precision", "flags"), [("bf16-mixed", ()), ("bf16", ("--env", "XLA_USE_BF16=1"))]
)
def test_trainers_bf16_holds_what_was_estimated(slicerun, precision, flags):
    config = {"model_type": "llama", "hidden_size": 256, "intermediate_size": 688}
    config.update(num_hidden_layers=1, num_attention_heads=4, vocab_size=1000)
    slicerun.write("model/config.json", json.dumps(config))
    run = slicerun(
        *("launch", "--virtual", "v5e-1", *flags, SCRIPTS / "memory_trainer.py"),
        *("--model_name_or_path", "model", "--output_dir", "out", "--save_strategy", "no"),
        *("--max_steps", 1, "--optim", "adamw_torch", "--bf16"),
        *("--per_device_train_batch_size", 1, "--gradient_accumulation_steps", 2),
    )
    accumulating, stepped = (ledger["bytes_used"] for ledger in results(run))
    work = "model", "--precision", precision, "--seq-len", 8
    plan = plans(slicerun, *work, "--gradient-accumulation-steps", 2)[0]
    # Trainer has let go of the gradients by the end of a step.
    assert stepped == pytest.approx(plan["weights"] + plan["optimizer"], rel=0.05)
    # Before the first step there is no state yet. Without autocast most gradients are held twice.
    copies = plan["transient"] - plans(slicerun, *work)[0]["transient"]
    held = plan["weights"] + plan["gradients"] + copies
    assert 0.9 * held < accumulating < 1.01 * held
