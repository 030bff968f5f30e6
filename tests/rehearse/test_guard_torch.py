"""torch_xla's jobs rehearse with no weights, no peers, and no harm to their checkpoints."""

import json
import re

import pytest

from outputs import SCRIPTS, check_ranks, rehearse

pytestmark = pytest.mark.frameworks

WIDTH, INNER, WORDS, DEVICES = 4096, 8192, 8192, 8


def test_trainer_needs_only_a_config_and_leaves_its_checkpoints(slicerun):
    sizes = {"hidden_size": WIDTH, "intermediate_size": INNER, "vocab_size": WORDS}
    config = {"model_type": "llama", "num_hidden_layers": 1, **sizes}
    slicerun.write("model/config.json", json.dumps(config))
    for name in (
        "checkpoint-0/optimizer.pt",
        "checkpoint-1/model.safetensors",
        "initial/config.json",
    ):
        slicerun.write(f"out/{name}", "old")
    words = "--accelerator-type", "v6e-8", "--shard", "fsdp", SCRIPTS / "trainer_saving.py"
    report, output = rehearse(slicerun, [slicerun.folder / "out"], *words)

    weights = 4 * WIDTH * (4 * WIDTH + 3 * INNER + 2 * WORDS)
    assert report["resident_bytes"] == pytest.approx(3 * weights / DEVICES, rel=0.001)
    assert report["host_bytes"] == pytest.approx(weights, rel=0.01)
    listing, size = re.findall(r"SAVED (.*) (\d+)", output)[-1]
    assert listing.count("checkpoint-") == 1
    assert int(size) < weights / 100
    notes = " ".join(report["notes"])
    assert "which were kept: out/checkpoint-0" in notes
    assert "hf://someone/model" in notes
    assert "LlamaForCausalLM was built from its config" in notes
    assert "Control flow" not in notes


def test_a_spawned_rank_waits_for_no_other(slicerun):
    assert check_ranks(slicerun, "torch_ranks_xla.py")["resident_bytes"] == pytest.approx(
        2**30, rel=0.001
    )
