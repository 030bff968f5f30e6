"""What either backend needs to know of a model's repeated layers."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Any

import torch

from .._task import status


def _is_stack(module: Any) -> bool:
    is_list = isinstance(module, (torch.nn.ModuleList, torch.nn.Sequential))
    return is_list and len(module) > 1 and len({type(layer) for layer in module}) == 1


def _layers(module: Any, names: set[str]) -> Iterator[Any]:
    for child in module.children():
        is_layer = type(child).__name__ in names if names else _is_stack(module)
        if is_layer and not isinstance(child, (torch.nn.ModuleList, torch.nn.ModuleDict)):
            yield child
        else:
            yield from _layers(child, names)


def find_layers(model: Any) -> list[Any]:
    """The classes that Transformers names, or else the members of a list of alike modules."""
    names = {name for m in model.modules() for name in getattr(m, "_no_split_modules", None) or ()}
    return list(dict.fromkeys(_layers(model, names))) or list(dict.fromkeys(_layers(model, set())))


def is_checkpointing(model: Any) -> bool:
    """Whether Transformers' own is on."""
    return any(getattr(m, "gradient_checkpointing", None) is True for m in model.modules())


def _without_cache(module: Any, arguments: Any, keywords: dict[str, Any]) -> Any:
    return (arguments, {**keywords, "use_cache": False}) if module.training else None


def train_without_cache(model: Any) -> None:
    """A layer that runs twice would add to its cache twice. The saved config keeps its value."""
    for module in model.modules():
        is_model = hasattr(module, "gradient_checkpointing_disable")
        if is_model and "use_cache" in inspect.signature(module.forward).parameters:
            module.register_forward_pre_hook(_without_cache, with_kwargs=True)


def announce(model: Any, layers: list[Any], sharding: str, devices: int, checkpoints: bool) -> None:
    classes = ", ".join(sorted({type(layer).__name__ for layer in layers}))
    found = f"{len(layers)} layers of {classes}" if layers else "no repeated layers"
    extra = ", with gradient checkpointing" if checkpoints and layers else ""
    status.send(f"note {type(model).__name__} ({found}): {sharding} over {devices} devices{extra}")
