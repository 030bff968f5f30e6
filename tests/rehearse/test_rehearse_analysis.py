"""The figures and findings for a program from XLA's own partitioner."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks

SCRIPT = Path(__file__).parent / "scripts/jax_careless.py"
LAYERS, WIDTH, HIDDEN, TOKENS, WORDS, DEVICES = 6, 1024, 4096, 16384, 262144, 16


def test_a_scanned_model_is_counted_as_by_hand_and_its_mistakes_are_found(slicerun):
    result = slicerun("rehearse", "--accelerator-type", "v6e-16", "--json", SCRIPT, timeout=300)
    report = json.loads(result.stdout)
    weights, table = LAYERS * 2 * WIDTH * HIDDEN, WORDS * WIDTH

    assert report["flops_per_step"] == pytest.approx(6 * weights * TOKENS, rel=0.02)
    assert report["resident_bytes"] == pytest.approx(4 * (table + weights / DEVICES), rel=1e-4)
    # Weights are gathered for each pass and gradients are summed; the partitioner adds a little.
    assert 1 <= report["collective_bytes_per_step"] / (4 * (3 * weights + table)) < 1.1
    assert report["verdict"] == "fits"
    assert report["limited_by"] == "links"
    peak, seconds = report["peak_bytes"], report["step_seconds"]
    assert 4 * table < peak["low"] <= peak["likely"] < peak["high"] < 4 * 4 * table
    assert 0 < seconds["low"] < seconds["likely"] < seconds["high"]

    findings = {finding["kind"]: finding["message"] for finding in report["findings"]}
    assert findings.keys() == {
        "replicated-array",
        "large-collective",
        "host-wait",
        "shape-not-divisible",
    }
    assert "f32[262144,1024] (weights['table'])" in findings["replicated-array"]
    assert "all-reduce of f32[262144,1024] (jax_careless.py:24)" in findings["large-collective"]
    assert "f32[1001,8] does not divide" in findings["shape-not-divisible"]
