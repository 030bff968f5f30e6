"""The range of `estimate-memory`, against jobs whose fate on a real TPU was published."""

import json

import pytest

GIB = 2**30
MODELS = {
    "llama3": {"model_type": "llama", "intermediate_size": 14336, "num_key_value_heads": 8}
    | {"vocab_size": 128256},
    "qwen3": {"model_type": "qwen3", "intermediate_size": 12288, "num_key_value_heads": 8}
    | {"num_hidden_layers": 36},
    "gpt2": {"model_type": "gpt2"},
}
IN_BF16 = "--precision bf16-weights"

# The model, slice, batch and length, and the GiB that the compiler asked for if it did not fit.
JOBS = [
    ("llama3", "v6e-8", 2, 1024, IN_BF16, None),
    ("llama3", "v6e-4", 2, 1024, IN_BF16, None),
    ("llama3", "v6e-8", 4, 1024, f"{IN_BF16} --attention splash", None),
    ("qwen3", "v6e-8", 1, 2048, IN_BF16, None),
    ("llama3", "v6e-8", 4, 1024, IN_BF16, 32.30),
    ("llama3", "v6e-4", 4, 1024, IN_BF16, 35.26),
    ("llama3", "v6e-8", 8, 1024, f"{IN_BF16} --attention splash", 38.61),
]


def plans(slicerun, model, kind, batch, length, flags=""):
    slicerun.write("config.json", json.dumps(MODELS[model]))
    work = "--accelerator-type", kind, "--batch-size", batch, "--seq-len", length, *flags.split()
    return json.loads(slicerun("estimate-memory", ".", *work, "--json").stdout)["plans"]


@pytest.mark.parametrize("job", JOBS)
def test_sharded_jobs_that_ran_fit_and_failures_are_sized(slicerun, job):
    *question, needed = job
    fsdp = plans(slicerun, *question)[2]
    peak = fsdp["peak_bytes"]
    assert peak["low"] < peak["likely"] == fsdp["bytes_per_device"] < peak["high"]
    assert fsdp["fits"] == (needed is None)
    assert fsdp["verdict"] != ("fits" if needed else "too_large")
    if needed:
        assert peak["likely"] == pytest.approx(needed * GIB, rel=0.2)


def test_a_job_that_ran_only_by_recomputing_is_not_ruled_out(slicerun):
    assert plans(slicerun, "gpt2", "v3-8", 64, 512)[0]["verdict"] == "depends"


def test_the_verdict_is_sure_where_the_whole_range_agrees(slicerun):
    answer = plans(slicerun, "llama3", "v6e-8", 2, 1024, IN_BF16)
    verdicts = [plan["verdict"] for plan in answer]
    assert verdicts == ["too_large", "too_large", "depends", "too_large", "too_large", "fits"]


def test_a_kernel_spares_the_scores(slicerun):
    eager, flash = (
        plans(slicerun, "llama3", "v6e-8", 1, 1024, f"{IN_BF16} --attention {kind}")[0]
        for kind in ("eager", "flash")
    )
    layers, heads, bf16 = 32, 32, 2
    assert eager["activations"] - flash["activations"] == layers * heads * 1024**2 * bf16
