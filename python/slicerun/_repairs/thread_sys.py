"""Gives each device's thread its own sys.argv, and its own choice of sys.stdout and sys.stderr."""

from __future__ import annotations

import atexit
import importlib
import sys
from collections import deque
from types import ModuleType
from typing import Any

from .._task import status
from . import device_threads
from .device_threads import own
from .patch import Patch

_HISTORY = 8  # values kept to go back to


class _AnyModule(type):
    """Much code, importlib's too, writes type(sys) for the type of all modules."""

    def __call__(cls, *arguments: Any, **keywords: Any) -> ModuleType:
        return ModuleType(*arguments, **keywords)

    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, ModuleType)


class _Sys(ModuleType, metaclass=_AnyModule):
    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module, ("sys",)


class _Switch:
    """Stands in the module's dictionary, where print() looks without asking the property."""

    def __init__(self, streams: list[Any]) -> None:
        self._streams = streams

    def __getattr__(self, name: str) -> Any:
        stream = self._streams[own.index]
        if stream is None and name in ("write", "flush"):
            return lambda *_: None
        return getattr(stream, name)


def _divide(patch: Patch, name: str, values: list[Any], stand_in: Any) -> None:
    histories: list[deque[Any]] = [deque(maxlen=_HISTORY), deque(maxlen=_HISTORY)]

    def get(_sys: Any) -> Any:
        if values[0] != values[1]:
            patch.report()
        return values[own.index]

    def assign_for(index: int, value: Any) -> None:
        history = histories[index]
        # mock.patch puts back what it found in the module's dictionary.
        if history and (value is stand_in or value is history[-1]):
            values[index] = history.pop()
        elif value is not stand_in:
            history.append(values[index])
            values[index] = value

    def assign(_sys: Any, value: Any) -> None:
        if device_threads.is_importing():
            is_list = isinstance(value, list) and value is not stand_in
            assign_for(1 - own.index, list(value) if is_list else value)
        assign_for(own.index, value)

    vars(sys)[name] = stand_in
    setattr(_Sys, name, property(get, assign))
    sys.__class__ = _Sys


def divide_arguments(patch: Patch, _module: Any) -> None:
    def part() -> None:
        _divide(patch, "argv", [sys.argv, list(sys.argv)], list(sys.argv))

    device_threads.when_parting(patch, part)


def divide_output(patch: Patch, _module: Any) -> None:
    def flush_second() -> None:
        with device_threads.acting_for(1):
            status.flush_output()

    def part() -> None:
        for name in "stdout", "stderr":
            streams = [getattr(sys, name)] * 2
            _divide(patch, name, streams, _Switch(streams))
        atexit.register(flush_second)

    device_threads.when_parting(patch, part)
