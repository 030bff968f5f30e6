"""The example batch script, under a real Slurm of two nodes."""

import re
import subprocess
from pathlib import Path

import pytest

from loopback_only import loopback_only
from processes import marked, wait_until
from slurm_cluster import NODES, Cluster
from virtual_hosts import assert_trained, virtual_hosts

pytestmark = pytest.mark.system


ROOT = Path(__file__).resolve().parents[2]

ALL_REDUCE = """
import socket
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
total = torch.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
print(f"rank {dist.get_rank()} on {socket.gethostname()} has {total.item()}")
dist.destroy_process_group()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with loopback_only(), Cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        cluster.start()
        yield cluster


class Job:
    def __init__(self, cluster, slicerun, *arguments):
        self.cluster = cluster
        self.mark = str(slicerun.folder)
        path = f"{Path(slicerun.path).parent}:{slicerun.env['PATH']}"
        self.id = subprocess.check_output(
            ["sbatch", "--parsable", ROOT / "examples/slurm.sbatch", *arguments],
            env={**slicerun.env, **cluster.env, "PATH": path, "MARK": self.mark},
            cwd=slicerun.folder,
            text=True,
            timeout=60,
        ).strip()
        self.log = slicerun.folder / f"slicerun-{self.id}.out"

    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    def wait(self):
        """Returns the final state and the exit status."""
        wait_until(lambda: not self.cluster.ask("squeue", "-h", "-j", self.id), seconds=600)
        record = self.cluster.ask("scontrol", "show", "job", self.id)
        state, status = re.search(r"JobState=(\w+).* ExitCode=(\d+)", record, re.DOTALL).groups()
        return state, int(status)


@pytest.fixture
def submit(cluster, slicerun):
    yield lambda *arguments: Job(cluster, slicerun, *arguments)
    cluster.cancel_jobs()
    for node in NODES:
        cluster.set_environment(node, {})


def test_jax_trains_across_the_nodes_of_a_virtual_slice(slicerun, cluster, submit):
    with virtual_hosts(slicerun, "v4-16", len(NODES)) as hosts:
        # Slurm's order is not the slice's, and the slice's must win.
        for node, host in zip(NODES, reversed(hosts), strict=True):
            cluster.set_environment(node, host.variables)
        job = submit(ROOT / "examples/train_jax.py", "--steps", "40")
        assert job.wait() == ("COMPLETED", 0), job.output()
    assert_trained(job.output(), "8 TPU v4 devices in 2 processes")


def test_pytorch_all_reduces_across_nodes_without_a_tpu(slicerun, submit):
    job = submit("--cpu", "--num_processes", "4", slicerun.write("sum.py", ALL_REDUCE))
    assert job.wait() == ("COMPLETED", 0), job.output()
    assert sorted(re.findall(r"rank \d on .*", job.output())) == [
        f"rank {rank} on node{rank // 2} has 10" for rank in range(4)
    ]


def test_a_failure_on_one_node_fails_the_job_and_ends_the_other(submit):
    script = """
        if [ "$RANK" = 0 ]; then touch waiting; exec sleep 3600; fi
        until [ -e waiting ]; do sleep 0.1; done
        echo broken on $(hostname); exit 7
    """
    job = submit("--cpu", "--no_python", "sh", "-c", script)
    state, status = job.wait()
    assert state == "FAILED"
    assert status != 0
    assert "broken on node1" in job.output()
    assert "status 7" in job.output()
    wait_until(lambda: not marked(job.mark))


def test_scancel_leaves_nothing(cluster, submit):
    job = submit("--cpu", "--no_python", "sh", "-c", "touch started.$RANK; exec sleep 3600")
    wait_until(lambda: len(list(job.log.parent.glob("started.*"))) == len(NODES))
    assert marked(job.mark)
    cluster.ask("scancel", job.id)
    assert job.wait()[0] == "CANCELLED"
    wait_until(lambda: not marked(job.mark))
