"""What Trainer must do differently under --shard, on either backend."""

from __future__ import annotations

import os
import random
from typing import Any

import numpy
import torch

from .._repairs.patch import Function, Patch
from .._task import status
from . import versions

_ONLY_RANKS_STATE = "rng_state.pth"
_FIRST_RANKS_STATE = "rng_state_0.pth"


def _refuse_own_fsdp(create: Function, trainer: Any) -> None:
    if trainer.args.fsdp:
        status.refuse(
            "--shard and Trainer's own fsdp setting would both shard the model",
            "remove the script's --fsdp and --fsdp_config",
        )
    create(trainer)


def _foreign_random_state(trainer: Any, checkpoint: str | None) -> str | None:
    """Trainer looks only for the file that a job with as many ranks would have left."""
    is_alone = trainer.args.world_size == 1
    own = _ONLY_RANKS_STATE if is_alone else f"rng_state_{trainer.args.process_index}.pth"
    other = _FIRST_RANKS_STATE if is_alone else _ONLY_RANKS_STATE
    if checkpoint is None or os.path.isfile(os.path.join(checkpoint, own)):
        return None
    path = os.path.join(checkpoint, other)
    return path if os.path.isfile(path) else None


def install(patch: Patch, module: Any) -> None:
    def load_rng_state(load: Function, trainer: Any, checkpoint: str | None) -> None:
        path = _foreign_random_state(trainer, checkpoint)
        if not path:
            load(trainer, checkpoint)
            return
        with module.safe_globals():
            state = torch.load(path, weights_only=True)
        random.setstate(state["python"])
        numpy.random.set_state(state["numpy"])
        torch.set_rng_state(state["cpu"])

    versions.check("transformers")
    patch.replace(module.Trainer, "create_accelerator_and_postprocess", _refuse_own_fsdp)
    patch.replace(module.Trainer, "_load_rng_state", load_rng_state)
    # The model stays in host memory until it is prepared.
    patch.replace(module.Trainer, "_move_model_to_device", lambda *_: None)
