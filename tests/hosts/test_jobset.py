"""The example JobSet's command, in the environment that GKE gives its pods. No Kubernetes runs."""

import json
import math
from pathlib import Path

import pytest
import yaml

from loopback_only import loopback_only
from virtual_hosts import assert_trained, virtual_hosts

pytestmark = pytest.mark.system


ROOT = Path(__file__).resolve().parents[2]
JOBSET = yaml.safe_load((ROOT / "examples/jobset.yaml").read_text())
JOB = JOBSET["spec"]["replicatedJobs"][0]["template"]["spec"]
[CONTAINER] = JOB["template"]["spec"]["containers"]
TOPOLOGY = JOB["template"]["spec"]["nodeSelector"]["cloud.google.com/gke-tpu-topology"]
CHIPS = math.prod(map(int, TOPOLOGY.split("x")))
PODS = JOB["completions"]
PROGRAM, COMMAND, *ARGUMENTS = CONTAINER["command"]


@pytest.fixture(autouse=True)
def network():
    with loopback_only():
        yield


def gke_environment(index, host_names):
    return {
        "JOB_COMPLETION_INDEX": str(index),
        "TPU_SKIP_MDS_QUERY": "true",
        "TPU_ACCELERATOR_TYPE": f"v6e-{CHIPS}",
        "TPU_TOPOLOGY": TOPOLOGY,
        "TPU_HOST_BOUNDS": "2,2,1",
        "TPU_CHIPS_PER_HOST_BOUNDS": "2,2,1",
        "TPU_WORKER_ID": str(index),
        "TPU_WORKER_HOSTNAMES": ",".join(host_names),
    }


def test_the_pods_fill_the_slice():
    assert PROGRAM == "slicerun"
    assert JOB["parallelism"] == PODS == CHIPS / CONTAINER["resources"]["limits"]["google.com/tpu"]


def test_a_pod_plans_only_its_own_share(slicerun):
    names = [f"slicerun-slice-0-{index}.slicerun" for index in range(PODS)]
    env = gke_environment(2, names)
    run = slicerun(COMMAND, "--dry-run", "--json", *ARGUMENTS, env=env, cwd=ROOT)
    [process] = json.loads(run.stdout)["processes"]
    assert process["host"] == names[2]
    assert process["env"]["TPU_WORKER_HOSTNAMES"] == ",".join(names)


def test_the_pods_train_together(slicerun):
    with virtual_hosts(slicerun, f"v6e-{CHIPS}", PODS) as hosts:
        names = [host.address for host in hosts]
        pods = [
            slicerun.start(
                *(COMMAND, *ARGUMENTS, "--steps", 40),
                env={**host.variables, **gke_environment(index, names)},
                cwd=ROOT,
            )
            for index, host in enumerate(hosts)
        ]
        outputs = [pod.communicate(timeout=600) for pod in pods]
        assert [pod.returncode for pod in pods] == [0] * PODS, outputs
    output = "".join(stdout for stdout, _ in outputs)
    assert_trained(output, f"{CHIPS} TPU v6 lite devices in {PODS} processes")
