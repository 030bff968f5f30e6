"""Has Trainer write and read on a TPU the checkpoints that it does elsewhere."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

import torch

from . import disks, saving
from .patch import Function, Patch


class _Rank(threading.local):
    def __init__(self) -> None:
        self.is_writer_in: dict[str, bool] = {}


_rank = _Rank()


def _is_on_xla(trainer: Any, *_rest: Any, **_named: Any) -> bool:
    return trainer.args.device.type == "xla" and not trainer.is_fsdp_xla_enabled


def _is_on_torch_tpu(trainer: Any, *_rest: Any, **_named: Any) -> bool:
    return bool(trainer.args.device.type == "tpu")


def _is_spmd() -> bool:
    """Every host must then take part in fetching an array, even one that does not write it."""
    from torch_xla import runtime

    return bool(runtime.is_spmd())


def _save_model(
    _original: Function, trainer: Any, output_dir: Any = None, _internal_call: bool = False
) -> None:
    state = saving.fetch(trainer.model.state_dict()) if _is_spmd() else None
    if trainer.args.should_save:
        trainer._save(output_dir, state_dict=state)
    if trainer.args.push_to_hub and not _internal_call:
        trainer.push_to_hub(commit_message="Model save")


def _load_rng_state(original: Function, trainer: Any, checkpoint: Any) -> None:
    try:
        original(trainer, checkpoint)
    except KeyError as missing:
        if missing.args != ("xla",):  # it comes last, and no other device's checkpoint has it
            raise


def save_as_elsewhere(patch: Patch, module: Any) -> None:
    def save_optimizer(_original: Function, trainer: Any, output_dir: str) -> None:
        if trainer.args.should_save or _is_spmd():
            state = module.xm._maybe_convert_to_cpu(trainer.optimizer.state_dict())
        if trainer.args.should_save:
            torch.save(state, os.path.join(output_dir, module.OPTIMIZER_NAME))
            schedule = module.xm._maybe_convert_to_cpu(trainer.lr_scheduler.state_dict())
            torch.save(schedule, os.path.join(output_dir, module.SCHEDULER_NAME))

    owner = module.Trainer
    patch.require(owner, "_save")
    patch.require(module, "OPTIMIZER_NAME", "SCHEDULER_NAME")
    patch.replace(owner, "save_model", _save_model, only_if=_is_on_xla)
    patch.replace(owner, "_save_optimizer_and_scheduler", save_optimizer, only_if=_is_on_xla)
    patch.replace(owner, "_load_rng_state", _load_rng_state, only_if=_is_on_xla)


def keep_device_seed(patch: Patch, module: Any) -> None:
    """In Trainer's own file, under the device's name as for any other."""

    def find(trainer: Any, folder: str) -> str:
        suffix = f"_{trainer.args.process_index}" if trainer.args.world_size > 1 else ""
        return os.path.join(folder, f"rng_state{suffix}.pth")

    def read(path: str) -> Any:
        with module.safe_globals():
            return torch.load(path, weights_only=True) if os.path.isfile(path) else {}

    def save(original: Function, trainer: Any, output_dir: str) -> None:
        original(trainer, output_dir)
        path = find(trainer, output_dir)
        if "tpu" not in (states := read(path)):
            patch.report()
            # Where torch has the first, TorchTPU forbids the second.
            source = getattr(torch.accelerator, "random", torch.get_device_module("tpu"))
            torch.save({**states, "tpu": source.get_rng_state()}, path)

    def load(original: Function, trainer: Any, checkpoint: Any) -> None:
        original(trainer, checkpoint)
        state = read(find(trainer, checkpoint)).get("tpu") if checkpoint else None
        if isinstance(state, torch.Tensor):
            torch.get_device_module("tpu").set_rng_state(state)

    patch.require(module, "safe_globals")
    patch.replace(module.Trainer, "_save_rng_state", save, _is_on_torch_tpu, reports=False)
    patch.replace(module.Trainer, "_load_rng_state", load, _is_on_torch_tpu, reports=False)


def _is_on_pod(trainer: Any, *_rest: Any, **_named: Any) -> bool:
    return (_is_on_xla(trainer) or _is_on_torch_tpu(trainer)) and disks.has_several_hosts()


def _share_in_group(own: int) -> int:
    values = [own] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(values, own)
    return values[0]


def _choose_writers(original: Function, trainer: Any, *rest: Any, **named: Any) -> Any:
    if _is_on_xla(trainer):
        from .ranks import broadcast_object as share
    else:
        share = _share_in_group  # type: ignore[assignment]
    folder, rank = trainer.args.output_dir, trainer.args.process_index
    _rank.is_writer_in[folder] = disks.is_first_to_see(folder, rank, share)
    return original(trainer, *rest, **named)


def _should_save(original: Function, arguments: Any) -> bool:
    return _rank.is_writer_in.get(arguments.output_dir) or bool(original(arguments))


def save_on_each_disk(patch: Patch, module: Any) -> None:
    arguments = sys.modules["transformers.training_args"].TrainingArguments
    patch.replace(module.Trainer, "train", _choose_writers, only_if=_is_on_pod)
    patch.replace(arguments, "should_save", _should_save, reports=False)


def _store_flos(original: Function, trainer: Any) -> None:
    from . import ranks

    trainer.current_flos = sum(ranks.gather_objects(trainer.current_flos))
    original(trainer)


def count_all_flos(patch: Patch, module: Any) -> None:
    patch.replace(module.Trainer, "store_flos", _store_flos, only_if=_is_on_xla)
