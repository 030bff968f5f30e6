"""Each worker's variables are those that the installed torch_xla would compute for itself."""

import json
import os
from unittest import mock

import pytest

pytestmark = pytest.mark.frameworks


SIZES = [1, 2, 4, 8, 16, 32, 64, *range(128, 18433, 128)]
PER_PROCESS = {
    "CLOUD_TPU_TASK_ID",
    "TPU_CHIPS_PER_PROCESS_BOUNDS",
    "TPU_PROCESS_ADDRESSES",
    "TPU_PROCESS_BOUNDS",
    "TPU_PROCESS_PORT",
    "TPU_VISIBLE_CHIPS",
}


@pytest.fixture(scope="module")
def tpu():
    with mock.patch.dict(os.environ, PJRT_DEVICE="CPU"):
        from torch_xla._internal import tpu
    return tpu


def known_slices(slicerun, generation):
    answers = (slicerun("topology", f"{generation}-{n}", "--json", status=None) for n in SIZES)
    return [json.loads(answer.stdout) for answer in answers if answer.returncode == 0]


def torch_xlas_variables(tpu, facts, hosts, worker, local_rank, local_count):
    platform = {
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": facts["accelerator_type"],
        "TPU_HOST_BOUNDS": facts["host_bounds"],
        "TPU_CHIPS_PER_HOST_BOUNDS": facts["chips_per_host_bounds"],
        "TPU_WORKER_HOSTNAMES": hosts,
        "TPU_WORKER_ID": str(worker),
    }
    with mock.patch.dict(os.environ, platform, clear=True):
        tpu.configure_topology(local_rank, local_count)
        return {name: value for name, value in os.environ.items() if name not in platform}


@pytest.mark.parametrize("generation", ["v2", "v3", "v4", "v5litepod", "v5p", "v6e", "tpu7x"])
def test_every_type(slicerun, tpu, generation):
    script = slicerun.write("train.py", "import torch_xla")
    slices = known_slices(slicerun, generation)
    if generation in ("v2", "v3"):
        listed = {name for name in tpu._ACCELERATOR_TYPE_TO_HOST_BOUNDS if name[:2] == generation}
        assert listed <= {facts["accelerator_type"] for facts in slices}
        slices = [facts for facts in slices if facts["accelerator_type"] in listed]
    assert len(slices) >= 4

    for facts in slices:
        count = facts["num_hosts"]
        hosts = ",".join(f"h{worker}" for worker in range(count))
        local_count = facts["num_chips"] // count * (2 if generation == "tpu7x" else 1)
        # The plan of a large pod is gigabytes, since every process lists every other.
        for worker in range(count) if count <= 8 else [count * 2 // 3]:
            flags = ("--hosts", hosts, "--accelerator-type", facts["accelerator_type"])
            plan = slicerun(
                "launch", *flags, "--machine_rank", worker, "--dry-run", "--json", script
            )
            processes = json.loads(plan.stdout)["processes"]
            assert len(processes) == local_count
            for rank, process in enumerate(processes):
                wanted = torch_xlas_variables(tpu, facts, hosts, worker, rank, local_count)
                assert set(wanted) == PER_PROCESS
                assert {name: process["env"][name] for name in wanted} == wanted
