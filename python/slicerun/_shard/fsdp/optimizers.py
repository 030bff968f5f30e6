"""Has an optimizer work on shares, and save and load its state whole."""

from __future__ import annotations

import contextlib
import weakref
from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.experimental import implicit_replication

from . import meetings, model, shares
from .updates import Updates

_followed: Any = weakref.WeakSet()
_step = contextlib.ExitStack()


def _weights(optimizer: Any) -> list[Any]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _place(weight: Any, name: str, value: Any) -> Any:
    value = shares.cut_like(weight, value)
    is_movable = type(value) is torch.Tensor and weight is not None and name != "step"
    return value.to(weight.device) if is_movable else value


def _cut(weight: Any, values: dict[str, Any]) -> dict[str, Any]:
    return {name: _place(weight, name, value) for name, value in values.items()}


def _fetch(_optimizer: Any, saved: dict[str, Any]) -> dict[str, Any]:
    wholes = iter(shares.fetch([v for values in saved["state"].values() for v in values.values()]))
    state = {key: {name: next(wholes) for name in values} for key, values in saved["state"].items()}
    return {**saved, "state": state}


def _cut_loaded(optimizer: Any, saved: dict[str, Any]) -> dict[str, Any]:
    meetings.meet(meetings.CHANGE)
    keys = (key for group in saved["param_groups"] for key in group["params"])
    weights = dict(zip(keys, _weights(optimizer)))
    state = {key: _cut(weights.get(key), values) for key, values in saved["state"].items()}
    return {**saved, "state": state}


def follow(optimizer: Any) -> None:
    """It may have been made before its model was sharded. One of another model is left alone."""
    for group in optimizer.param_groups:
        group["params"][:] = map(model.successor, group["params"])
    if optimizer in _followed or not any(isinstance(w, DTensor) for w in _weights(optimizer)):
        return
    _followed.add(optimizer)
    for old in list(optimizer.state):
        new = model.successor(old)
        optimizer.state[new] = _cut(new, optimizer.state.pop(old))

    current = [optimizer.state]  # loading replaces it
    shares.offer(optimizer, lambda: (v for values in current[0].values() for v in values.values()))
    optimizer.register_load_state_dict_post_hook(lambda it: current.__setitem__(0, it.state))
    optimizer.register_load_state_dict_pre_hook(_cut_loaded)
    optimizer.register_state_dict_post_hook(_fetch)


def before_step(optimizer: Any, _arguments: Any, _keywords: Any) -> None:
    """For every optimizer, since a script need not prepare its own."""
    if optimizer not in _followed:
        follow(optimizer)
    if optimizer in _followed:
        meetings.meet(meetings.CHANGE)
        model.drop_gathered_weights()
        _step.enter_context(implicit_replication())
        _step.enter_context(Updates())


def after_step(optimizer: Any, _arguments: Any, _keywords: Any) -> None:
    _step.close()
    for values in optimizer.state.values() if optimizer in _followed else ():
        for name, value in values.items():
            if isinstance(value, DTensor) and not value.placements[0].is_shard():
                values[name] = value.full_tensor()
