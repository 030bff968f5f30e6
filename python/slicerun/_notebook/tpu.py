"""Asks the executable about this machine's TPU."""

from __future__ import annotations

import json
import os
import shlex
from typing import Any

from . import executable, flags
from .errors import LaunchError

_KERNEL_HOLDS = """\
this notebook's kernel (pid {pid}) holds the TPU, so no task can open it. Nothing was started.
A cell has used the TPU outside the training function, for instance with Accelerator(), \
torch_xla.device(), .to("xla"), .to("tpu"), jax.devices() or any JAX array.
Move that code into the function, restart the kernel, and run the cells again. Only a restart \
frees the TPU; deleting the object does not. slicerun.detect() names it without opening it."""


def describe(*where: str) -> dict[str, Any] | None:
    answer = executable.answer_to("topology", "--json", *where)
    described: dict[str, Any] | None = json.loads(answer)
    return described


def detect() -> dict[str, Any] | None:
    """Describes this machine's TPU without opening it, or returns None if there is none.

    The keys are those of `slicerun topology --json`, such as `accelerator_type` and `num_devices`.
    """
    return describe()


def limit_devices(tpu: dict[str, Any], wanted: int | None) -> int | None:
    """Accelerate ignores num_processes on a TPU, so notebooks pass 8 whatever they run on."""
    devices = tpu["num_devices"]
    if wanted is None or wanted <= devices:
        return wanted
    flags.warn_of_fewer(wanted, devices)
    return None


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


def check_reach(tpu: dict[str, Any], fits_one_host: bool) -> None:
    """The function and its results travel through this machine's files."""
    is_elsewhere = tpu["part_of"] and tpu["worker_id"] is None
    if is_elsewhere or not fits_one_host:
        whole = detect() or tpu
        raise LaunchError(
            f"this {whole['accelerator_type']} has {whole['num_hosts']} hosts, and "
            "notebook_launcher starts processes on this machine only. Pass "
            f"workers={whole['worker_id']} to use this host alone, or put the function in a "
            "script and run `slicerun launch --sync SCRIPT`."
        )
