"""`slicerun topology`, for a type and on a host."""

import json

import pytest

from processes import by_label

COUNTS = ("accelerator_type", "generation", "num_hosts", "num_chips", "num_devices")


@pytest.mark.parametrize(
    ("typed", "wanted"),
    [
        ("v2-8", ("v2-8", "v2", 1, 4, 8)),
        ("v3-32", ("v3-32", "v3", 4, 16, 32)),
        ("v4-32", ("v4-32", "v4", 4, 16, 16)),
        ("v5e-8", ("v5litepod-8", "v5e", 1, 8, 8)),
        ("v5p-4x4x8", ("v5p-256", "v5p", 32, 128, 128)),
        ("V6E-16", ("v6e-16", "v6e", 4, 16, 16)),
        ("tpu7x-16", ("tpu7x-16", "tpu7x", 2, 8, 16)),
    ],
)
def test_a_type(slicerun, typed, wanted):
    facts = json.loads(slicerun("topology", typed, "--json").stdout)
    assert tuple(facts[key] for key in COUNTS) == wanted
    assert (facts["worker_id"], facts["hosts"]) == (None, [])


def test_the_drawing_has_every_chip_and_host(slicerun):
    drawing = slicerun("topology", "v6e-32").stdout.partition("\n")[2]
    assert drawing.count(" o") == 32
    assert all(f"+h{host}-" in drawing for host in range(8))


@pytest.mark.parametrize("kind", ["v3-32", "v4-16", "v5litepod-16", "tpu7x-16"])
def test_each_host_of_a_pod_discovers_its_place(slicerun, kind):
    result = slicerun(
        "exec", "--virtual", kind, "--no-fold", "--", slicerun.path, "topology", "--json"
    )
    hosts = {label: json.loads("".join(text)) for label, text in by_label(result.stdout).items()}
    assert len(hosts) == hosts["w0"]["num_hosts"] == len(hosts["w0"]["hosts"])
    for label, facts in hosts.items():
        assert facts == {**hosts["w0"], "worker_id": int(label[1:]), "accelerator_type": kind}
        assert facts["virtual"]


def test_the_environment_describes_a_slice(slicerun):
    env = {
        "TPU_ACCELERATOR_TYPE": "v6e-16",
        "TPU_WORKER_HOSTNAMES": "a,b,c,d",
        "TPU_WORKER_ID": "2",
    }
    text = slicerun("topology", env=env).stdout
    assert "c  (this machine)" in text
    assert "from TPU_WORKER_HOSTNAMES" in text


def test_no_tpu(slicerun):
    assert "found no TPU" in slicerun("topology", status=1).stderr
    assert slicerun("topology", "--json", status=1).stdout == "null\n"
    assert slicerun("topology", "--json", env={"TPU_ACCELERATOR_TYPE": "x"}, status=2).stdout == ""
