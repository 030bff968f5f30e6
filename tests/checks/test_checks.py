"""`slicerun test`."""

import json
from xml.etree import ElementTree

import pytest

pytestmark = pytest.mark.frameworks


CHECKS = ["devices", "arithmetic", "barrier", "collectives", "data-sharding", "training"]


def outcomes(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name"): case[0].tag for case in cases}


def test_torch_xla_on_a_pod_of_32_devices(slicerun):
    config = slicerun.write("pod.yaml", "distributed_type: TPU\nnum_processes: 32\n")
    result = slicerun("test", "--virtual", "v3-32", "--config_file", config, timeout=800)
    assert "world size 32 on TPU" in result.stdout
    assert "6 of 6 checks passed with torch_xla on virtual v3-32 (32 devices on 4" in result.stdout
    assert "warning" not in result.stderr


@pytest.mark.parametrize(
    ("flags", "devices"),
    [
        ("--virtual v3-32 --framework jax", "world size 32 on TPU v3"),
        ("--virtual tpu7x-8 --framework jax", "world size 8 on TPU7x"),
        ("--cpu --num_processes 2 --framework torch", "world size 2 on CPU"),
        ("--cpu --num_processes 2 --framework jax", "world size 2 on cpu"),
    ],
)
def test_passes_and_writes_junit(slicerun, flags, devices):
    assert devices in slicerun("test", *flags.split(), "--junit", "reports/tpu.xml").stdout
    assert outcomes(slicerun.folder / "reports/tpu.xml") == dict.fromkeys(CHECKS, "system-out")


@pytest.mark.parametrize(
    ("framework", "variable"), [("torch", "PJRT_DEVICE=CPU"), ("jax", "JAX_PLATFORMS=cpu")]
)
def test_fails_if_the_job_is_not_on_the_tpu(slicerun, framework, variable):
    flags = ("--virtual", "v5e-1", "--framework", framework, "--env", variable, "--junit", "r.xml")
    assert "the job runs on the CPU, not TPU" in slicerun("test", *flags, status=1).stdout
    wanted = {**dict.fromkeys(CHECKS, "skipped"), "devices": "failure"}
    assert outcomes(slicerun.folder / "r.xml") == wanted


def test_a_job_that_reports_nothing_has_not_passed(slicerun):
    flags = ("--cpu", "--framework", "jax", "--python", "true", "--junit", "r.xml")
    assert "0 of 1 ranks had passed" in slicerun("test", *flags, status=1).stdout
    assert outcomes(slicerun.folder / "r.xml")["devices"] == "failure"


def test_a_report_checks_each_installed_framework(slicerun):
    slicerun("test", "--virtual", "v5e-1", "--report", "r.json")
    steps = json.loads((slicerun.folder / "r.json").read_text())["steps"]
    for step, suite in ("native", "libslicerun"), ("torch", "torch_xla"), ("jax", "JAX"):
        assert steps[step]["output"][-1].startswith(f"6 of 6 checks passed with {suite} on")
