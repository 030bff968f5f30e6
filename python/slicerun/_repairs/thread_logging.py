"""Gives each device's thread its own levels and handlers, which scripts choose by rank."""

from __future__ import annotations

import copy
from typing import Any

from . import device_threads
from .device_threads import own
from .patch import Function, Patch

_SETTINGS = ("level", "handlers", "propagate", "disabled", "_cache")


def _setting(name: str) -> property:
    keys = name, f"_second_{name}"

    def assign(logger: Any, value: Any) -> None:
        stored = vars(logger)
        if keys[1] not in stored or device_threads.is_importing():
            stored[keys[1 - own.index]] = copy.copy(value)
        stored[keys[own.index]] = value

    def get(logger: Any) -> Any:
        stored = vars(logger)
        return stored[keys[own.index]] if keys[1] in stored else stored[name]

    return property(get, assign)


def divide(patch: Patch, logging: Any) -> None:
    def clear_cache(original: Function, manager: Any) -> None:
        for index in 0, 1:
            with device_threads.acting_for(index):
                original(manager)

    def part() -> None:
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            if isinstance(logger, logging.Logger):
                stored = vars(logger)
                stored.update({f"_second_{name}": copy.copy(stored[name]) for name in _SETTINGS})
        for name in _SETTINGS:
            patch.set(logging.Logger, name, _setting(name))
        for name in "addHandler", "removeHandler":
            patch.replace(logging.Logger, name, device_threads.for_both_if_importing)
        patch.replace(logging.Manager, "_clear_cache", clear_cache)

    patch.require(logging.root, *_SETTINGS)
    patch.require(logging.Manager, "_clear_cache")
    device_threads.when_parting(patch, part)
