"""Real frameworks train across real sshd servers, each of which is one host of a virtual pod."""

import json
import os
import re
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest

from conftest import ROOT
from processes import by_label, read_lines, wait_until
from sshd import SshHosts
from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"

# What makes a process part of a virtual host, and not what `exec` tells it about the others.
HOLD = """
import json, os, time
wanted = "PATH", "LD_PRELOAD", "SLICERUN_VIRTUAL_", "GCE_", "TPU_", "JAX_", "no_proxy", "NO_PROXY"
print(json.dumps({k: v for k, v in os.environ.items() if k.startswith(wanted)}), flush=True)
time.sleep(900)
"""


@pytest.fixture
def pod(slicerun, tmp_path_factory):
    """A v4-16. A login to one of its hosts gets what the virtual pod gives a process there."""
    keeper = slicerun.start("exec", "--virtual", "v4-16", "--no-fold", "--", "python", "-c", HOLD)
    lines = by_label("".join(read_lines(keeper, 2)))
    with SshHosts(tmp_path_factory.mktemp("ssh")) as hosts:
        for label in "w0", "w1":
            env = json.loads(lines[label][0])
            hosts.add(env["GCE_METADATA_HOST"].partition(":")[0], env=env)
        yield hosts
    keeper.terminate()
    keeper.wait()


def distribute(pod, script):
    for host in pod:
        shutil.copy(script, host.home)
    return script.name


def from_laptop(pod):
    return "launch", *pod.flags, "--workdir", "~"


def test_jax_trains_when_launched_on_worker_0(slicerun, pod):
    script = distribute(pod, ROOT / "examples/train_jax.py")
    command = "launch", "--ssh-config", pod.config, script, "--steps=40"
    run = slicerun(*command, env=pod[0].env, cwd=pod[0].home)
    assert "8 TPU v4 devices in 2 processes" in run.stdout
    first, *_, last = map(float, re.findall(r"loss (\S+)", run.stdout))
    assert first > 5
    assert last < 3.7
    assert [host.logins() for host in pod] == [0, 1]


def test_accelerate_trains_when_launched_from_a_laptop(slicerun, pod):
    run = slicerun(*from_laptop(pod), distribute(pod, SCRIPTS / "accelerate_regression.py"))
    assert "v4-16 (8 devices on 2 hosts" in run.stderr
    ranks = results(run)
    assert sorted(rank["rank"] for rank in ranks) == list(range(8))
    assert sorted(rank["home"] for rank in ranks) == [str(h.home) for h in pod for _ in range(4)]
    assert all(rank["device"] == "xla" and rank["error"] < 1e-5 for rank in ranks)
    wait_until(lambda: not pod.processes())


def test_a_killed_job_resumes_and_ends_with_the_same_weights(slicerun, pod):
    script = distribute(pod, SCRIPTS / "jax_resume.py")
    calm, other = results(slicerun(*from_laptop(pod), script, "calm"))
    assert calm == other
    assert calm["start"] == 0
    assert calm["loss"] < 0.05, "it starts near 0.4"

    pod[1].write("pause", "")
    job = slicerun.start(*from_laptop(pod), "--max_restarts", 1, script, "disturbed")
    while not (paused := re.search(r"PAUSED (\d+)", read_lines(job, 1)[0])):
        pass
    os.kill(int(paused[1]), signal.SIGKILL)
    stdout, stderr = job.communicate(timeout=300)
    assert job.returncode == 0, stderr
    assert "restart 1 of 1" in stderr
    assert results(SimpleNamespace(stdout=stdout)) == [{**calm, "start": 20}] * 2
