"""Trainer shards through Accelerator.prepare. This keeps its batch sizes and checkpoints right."""

from __future__ import annotations

import sys
from typing import Any

from ..._repairs.patch import Function, Patch
from .. import trainers
from ..plan import Plan
from . import hosts, mesh, with_accelerate

_is_writer = True


def _create_accelerator(create: Function, trainer: Any) -> None:
    global _is_writer  # noqa: PLW0603
    create(trainer)
    with_accelerate.leave_batches_alone(trainer.accelerator)
    _is_writer = hosts.is_writer_in(trainer.args.output_dir)


def _for_all_devices(batch_size: Function, arguments: Any) -> int:
    return int(batch_size(arguments)) * mesh.size()


def install(patch: Patch, module: Any, _plan: Plan) -> None:
    arguments = sys.modules["transformers.training_args"].TrainingArguments
    patch.replace(arguments, "train_batch_size", _for_all_devices)
    patch.replace(arguments, "eval_batch_size", _for_all_devices)
    patch.replace(
        arguments, "should_save", lambda should_save, self: _is_writer and should_save(self)
    )
    patch.replace(module.Trainer, "create_accelerator_and_postprocess", _create_accelerator)
    trainers.install(patch, module)
