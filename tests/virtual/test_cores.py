"""The executor's clients, without a pod."""

import subprocess
import sys

import pytest

from conftest import ROOT

pytestmark = pytest.mark.frameworks

# Another job takes any port that is free just before the clients' service starts.
CONTESTED = """
import os, socket
from jaxlib import _jax
from slicerun._executor.core import Cores

start_service, rival = _jax.get_distributed_runtime_service, socket.socket()

def contest(address, *arguments, **keywords):
    host, _, port = address.rpartition(":")
    if host == "127.0.0.1":
        rival.bind((host, int(port)))
    return start_service(address, *arguments, **keywords)

_jax.get_distributed_runtime_service = contest
cores = Cores(2)
print(len(cores.all), flush=True)
os._exit(0)
"""


def test_a_parallel_job_cannot_take_the_cores_meeting_place(slicerun):
    env = {**slicerun.env, "PYTHONPATH": str(ROOT / "python")}
    run = subprocess.run(
        [sys.executable, "-c", CONTESTED], env=env, capture_output=True, text=True, timeout=120
    )
    assert run.stdout == "2\n", run.stderr
