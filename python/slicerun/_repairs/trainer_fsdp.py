"""Stops a job at the arguments that ask for Trainer's own FSDP, and not after loading its model."""

from __future__ import annotations

import json
from typing import Any

from .._task import status
from . import installer
from .patch import Function, Patch


def _asks_for_it(arguments: Any) -> bool:
    """Trainer takes a dictionary, its JSON, or the name of a file that holds that."""
    config = arguments.fsdp_config
    try:
        if isinstance(config, str) and not config.startswith("{"):
            with open(config, encoding="utf-8") as file:
                config = file.read()
        config = json.loads(config) if isinstance(config, str) else config
    except (OSError, ValueError):
        return False  # Trainer has its own words for that
    return bool(arguments.fsdp and isinstance(config, dict) and config.get("xla_fsdp_v2"))


def _refuse(_original: Function, _arguments: Any) -> None:
    status.refuse(
        f"Trainer's own xla_fsdp_v2 is broken in Transformers "
        f"{installer.installed_version('transformers')}: it never creates the optimizer",
        "leave out Trainer's fsdp and fsdp_config, and launch with --shard fsdp",
    )


def refuse_fsdp_v2(patch: Patch, training_args: Any) -> None:
    patch.replace(training_args.TrainingArguments, "__post_init__", _refuse, only_if=_asks_for_it)
