"""An unchanged JAX script for many hosts, rehearsed beside its real run and far beyond it."""

import json
import math
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks

SCRIPT = Path(__file__).with_name("scripts") / "jax_pod.py"
LAYERS, ROWS = 6, 8
PADDING = 512 - 8  # of the random key, the one array that does not fill its tiles


def seen_in(output):
    return [json.loads(text) for text in re.findall(r"(?m)^(?:\[w\d\] )?seen (.*)", output)]


def rehearse(slicerun, kind, *words, status=0):
    result = slicerun("rehearse", "--json", "--accelerator-type", kind, *words, status=status)
    return json.loads(result.stdout), seen_in(result.stderr), result.stderr


def collective_bytes(hlo):
    """The whole array that each collective gathers or reduces."""
    shapes = re.findall(r"= (.*?) all-(?:gather|reduce)\(", hlo)
    assert shapes
    assert not re.search(r" (reduce-scatter|all-to-all|collective-permute)\(", hlo)
    sizes = re.findall(r"f32\[([\d,]*)\]", " ".join(shapes))
    return sum(4 * math.prod(map(int, filter(None, size.split(",")))) for size in sizes)


def test_it_finds_what_a_real_run_has(slicerun):
    job = SCRIPT, "--passes", 3
    real = seen_in(slicerun("launch", "--virtual", "v4-16", *job, "--steps", 3).stdout)
    (slicerun.folder / "cache").rename(slicerun.folder / "real-cache")
    step = (slicerun.folder / "step.hlo").read_text()

    report, seen, log = rehearse(slicerun, "v4-16", "--steps", 3, *job)
    assert seen == real
    assert report["verdict"] == "fits"
    assert report["resident_bytes"] == real[-1]["bytes"] + PADDING
    assert report["collective_bytes_per_step"] == 3 * collective_bytes(step)
    products = 3 * LAYERS - 1  # the batch needs no gradient
    by_hand = 3 * products * 2 * 8 * ROWS * 1024**2
    assert report["flops_per_step"] == pytest.approx(by_hand, rel=0.02)
    assert "saving a checkpoint" not in log
    assert not list(slicerun.folder.glob("cache/*"))


def test_it_goes_past_the_limit_on_slices_too_large_to_run(slicerun):
    width, devices = 2**19, 512
    report, seen, _ = rehearse(slicerun, "v5e-256", "--slices", 2, SCRIPT, "--width", width)
    assert [step["counter"] for step in seen] == [1, 2, 3, 4]
    assert (
        seen[0].items()
        >= {
            "processes": 128,
            "devices": devices,
            "local_devices": [0, 1, 16, 17],
            "slices": 2,
            "ready": 128,
            "last": "yes",
            "seed": 7,
            "total": 3 * 128,
        }.items()
    )
    resident = 4 * width * (2 * LAYERS * width // devices + ROWS) + 4 + 8 + PADDING
    assert report["resident_bytes"] == resident > report["hbm_bytes_per_device"]
    assert report["verdict"] == "too_large"
    assert report["peak_bytes"]["low"] >= resident + 4 * width**2  # with a layer gathered


def test_it_reports_what_it_saw_of_a_script_that_fails(slicerun):
    report, seen, log = rehearse(slicerun, "v6e-8", SCRIPT, "--fail-at", 2, status=1)
    assert len(seen) == 2
    assert "ValueError: the data ran out" in log
    assert "The script failed with status 1 after 2 steps." in report["notes"]
    assert report["programs_per_step"] == 3
