"""Sets a task up for sharding."""

from __future__ import annotations

import atexit
import os

from .._repairs import installer
from .._task import status
from .plan import Plan


def _say_if_unused(plan: Plan) -> None:
    if not plan.is_used:
        status.send("note --shard did nothing: no model reached Trainer or Accelerator.prepare")


def _take_plan() -> Plan:
    """The script's own subprocesses are not ours to shard."""
    sharding = os.environ.pop("SLICERUN_SHARD")
    plan = Plan(sharding, os.environ.pop("SLICERUN_GRADIENT_CHECKPOINTING") == "1")
    atexit.register(_say_if_unused, plan)
    return plan


def start_with_torch_xla() -> None:
    """Between the script's imports and its body."""
    installer.enable("shard", _take_plan())
    import torch_xla  # noqa: F401  (its rows join the hosts, before the script draws a number)


def start_with_torch_tpu() -> None:
    """Before the script's imports, which may take collectives out of torch.distributed."""
    installer.enable("fully_shard", _take_plan())
