"""Sets a worker up for sharding, between the script's imports and its body."""

from __future__ import annotations

import atexit
import os

from .._worker import status
from .._worker.imports import after_import
from . import versions


def _say_if_unused() -> None:
    from . import model

    if not model.has_sharded_any():
        status.send("note --shard did nothing: no model reached Trainer or Accelerator.prepare")


def start() -> None:
    # The script's own subprocesses are not ours to shard.
    sharding = os.environ.pop("SLICERUN_SHARD")
    checkpoints = os.environ.pop("SLICERUN_GRADIENT_CHECKPOINTING") == "1"
    versions.check("torch_xla")
    from . import hosts, model, transfers, with_accelerate, with_trainer

    hosts.join()
    transfers.install()
    plan = model.Plan(sharding, checkpoints)
    after_import("accelerate", lambda module: with_accelerate.install(module, plan))
    after_import("transformers.trainer", with_trainer.install)
    atexit.register(_say_if_unused)
