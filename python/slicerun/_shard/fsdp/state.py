"""Keeps a sharded model's state dictionary whole and on the host, as it is saved and loaded."""

from __future__ import annotations

from typing import Any

from torch.distributed.tensor import DTensor

from . import meetings, shares


def _fetch_all(_module: Any, state: dict[str, Any], *_ignored: Any) -> None:
    state.update(zip(list(state), shares.fetch(list(state.values()))))


def _fetch_if_outermost(module: Any, state: dict[str, Any], prefix: str, _metadata: Any) -> None:
    """Weights that are fetched together stay tied."""
    if not prefix:
        _fetch_all(module, state)


def _cut_loaded(module: Any, state: dict[str, Any], prefix: str, *_ignored: Any) -> None:
    loaded = {
        prefix + name: weight
        for name, weight in module.named_parameters(recurse=False, remove_duplicate=False)
        if isinstance(weight, DTensor) and prefix + name in state
    }
    if loaded:
        meetings.meet(meetings.CHANGE)
    state.update({key: shares.cut_like(weight, state[key]) for key, weight in loaded.items()})


def keep_whole(model: Any) -> None:
    for module in model.modules():
        module._register_state_dict_hook(_fetch_all if module is model else _fetch_if_outermost)
        module._register_load_state_dict_pre_hook(_cut_loaded, with_module=True)
