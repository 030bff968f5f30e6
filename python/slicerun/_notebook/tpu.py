"""Asks the executable about this machine's TPU."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from typing import Any

from . import executable
from .errors import LaunchError

_KERNEL_HOLDS = """\
this notebook's kernel (pid {pid}) holds the TPU, so no worker can open it. Nothing was started.
A cell has used the TPU outside the training function, for instance with Accelerator(), \
torch_xla.device(), .to("xla"), jax.devices() or any JAX array.
Move that code into the function, restart the kernel, and run the cells again. Only a restart \
frees the TPU; deleting the object does not. slicerun.detect() names it without opening it."""


def detect() -> dict[str, Any] | None:
    """Describes this machine's TPU without opening it, or returns None if there is none.

    The keys are those of `slicerun topology --json`, such as `accelerator_type` and `num_devices`.
    """
    answer = subprocess.run(
        [executable.find(), "topology", "--json"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if answer.returncode == 0:
        return dict(json.loads(answer.stdout))
    if "found no TPU" in answer.stderr:
        return None
    raise LaunchError(answer.stderr.strip(), answer.returncode)


def check_free(tpu: dict[str, Any], needs_every_chip: bool) -> None:
    holders = {holder["pid"]: holder for holder in tpu["holders"]}
    if os.getpid() in holders:
        raise LaunchError(_KERNEL_HOLDS.format(pid=os.getpid()))
    if holders and needs_every_chip:
        lines = "".join(
            f"  pid {pid} of {holder['user']}, started {holder['age_seconds']} s ago: "
            f"{shlex.join(holder['command'])}\n"
            for pid, holder in holders.items()
        )
        raise LaunchError(
            f"the TPU is in use, so nothing was started:\n{lines}"
            "Stop that job or shut down that notebook, or choose free chips with chips=."
        )


def check_reach(tpu: dict[str, Any], workers: str | None) -> None:
    """The function and its results travel through this machine's files."""
    if tpu["num_hosts"] > 1 and workers != str(tpu["worker_id"]):
        raise LaunchError(
            f"this {tpu['accelerator_type']} has {tpu['num_hosts']} hosts, and notebook_launcher "
            f"starts processes on this machine only. Pass workers={tpu['worker_id']} to use this "
            "host alone, or put the function in a script and run `slicerun launch --sync SCRIPT`."
        )
