"""Says what became of experiment trackers, and overrules a script that would turn one back on.

src/rehearse/guard/guard.c has set their variables, and their local files go to scratch.
"""

from __future__ import annotations

import functools
import os
from typing import Any

from .._repairs.patch import Function, Patch
from . import guard


def _overrule(patch: Patch, owner: Any, name: str, sentence: str, **forced: Any) -> None:
    def start(original: Function, /, *arguments: Any, **keywords: Any) -> Any:
        guard.note(f"The tracker {sentence}.")
        return original(*arguments, **{**keywords, **forced})

    patch.replace(owner, name, start)


def stop_wandb(patch: Patch, wandb: Any) -> None:
    _overrule(patch, wandb, "init", "wandb was switched off", mode="disabled")
    patch.replace(wandb, "login", lambda *_, **__: True)


def divert_mlflow(patch: Patch, stores: Any) -> None:
    """Every client finds its store through this, whatever address it was given."""

    def get_store(original: Function, registry: Any, /, *_rest: Any, **_named: Any) -> Any:
        guard.note("The tracker MLflow wrote to scratch.")
        os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"
        return original(registry, f"file://{guard.FOLDER}/mlruns")

    patch.replace(stores.TrackingStoreRegistry, "get_store", get_store)


def stop_comet(patch: Patch, comet: Any) -> None:
    def offline(original: Function, /, *arguments: Any, **keywords: Any) -> Any:
        return original(*arguments, **{**keywords, "disabled": True})

    _overrule(patch, comet, "start", "Comet was kept offline", online=False, mode="create")
    for owner in comet.Experiment, comet.ExistingExperiment:
        patch.replace(owner, "__init__", offline)
        _overrule(patch, owner, "__init__", "Comet was switched off")


def stop_neptune(patch: Patch, neptune: Any) -> None:
    _overrule(patch, neptune.Run, "__init__", "Neptune was switched off", mode="debug")


def stop_clearml(patch: Patch, clearml: Any) -> None:
    _overrule(patch, clearml.Task, "init", "ClearML was kept offline")


def divert_trackio(patch: Patch, trackio: Any) -> None:
    _overrule(patch, trackio, "init", "trackio wrote to scratch", space_id=None, dataset_id=None)


def divert_tensorboard(patch: Patch, writer: Any) -> None:
    """For PyTorch's and tensorboardX's. A bucket would be reached by a way of their own."""

    def start(original: Function, owner: Any, /, *arguments: Any, **keywords: Any) -> None:
        guard.note("The tracker TensorBoard wrote to scratch.")
        local = functools.partial(_made_local, f"{guard.FOLDER}/tensorboard")
        original(owner, *map(local, arguments), **{k: local(v) for k, v in keywords.items()})

    patch.replace(writer.SummaryWriter, "__init__", start)


def _made_local(folder: str, argument: Any) -> Any:
    if "://" not in str(argument):
        return argument
    guard.spare(str(argument))
    return folder
