"""Sets a task up for sharding, between the script's imports and its body."""

from __future__ import annotations

import atexit
import os

from .._repairs import installer
from .._task import status
from .plan import Plan


def _say_if_unused() -> None:
    from . import model

    if not model.has_sharded_any():
        status.send("note --shard did nothing: no model reached Trainer or Accelerator.prepare")


def start() -> None:
    # The script's own subprocesses are not ours to shard.
    sharding = os.environ.pop("SLICERUN_SHARD")
    checkpoints = os.environ.pop("SLICERUN_GRADIENT_CHECKPOINTING") == "1"
    installer.enable("shard", Plan(sharding, checkpoints))
    import torch_xla  # noqa: F401  (its rows join the hosts, before the script draws a number)

    atexit.register(_say_if_unused)
