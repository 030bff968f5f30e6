"""Gives the second device's thread its own generator behind `random` and `numpy.random`."""

from __future__ import annotations

import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

from . import device_threads
from .device_threads import own
from .patch import Function, Patch


class _Draw:
    """Stands for a module's function. Like the method that it replaces, it binds to no instance."""

    def __init__(self, module: str, name: str, first: Function, second: Function) -> None:
        self.__module__, self.__name__, self.__qualname__ = module, name, name
        self.__doc__, self.__wrapped__ = first.__doc__, first
        self._functions = first, second

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._functions[own.index](*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._functions[own.index], name)

    def __reduce__(self) -> str:
        return self.__name__


def _divide(patch: Patch, module: Any, first: Any, second: Any, copy: Callable[[], None]) -> None:
    """Two processes draw alike only if the script has seeded them, so `copy` is for that case."""
    is_seeded = False

    def watch(function: Function) -> Function:
        def seed(*arguments: Any, **keywords: Any) -> Any:
            nonlocal is_seeded
            is_seeded = any(value is not None for value in (*arguments, *keywords.values()))
            if device_threads.have_parted():
                patch.report()
            return function(*arguments, **keywords)

        return seed

    def part() -> None:
        if is_seeded:
            patch.report()
            copy()
        else:
            second.seed()

    for name in module.__all__:
        function = getattr(module, name)
        method = "random_sample" if name in ("ranf", "sample") and hasattr(first, "rand") else name
        if hasattr(first, method):
            if name in ("seed", "setstate", "set_state"):
                function = watch(function)
            patch.set(module, name, _Draw(module.__name__, name, function, getattr(second, method)))
    device_threads.when_parting(patch, part)


def divide_python(patch: Patch, random: Any) -> None:
    first, second = random._inst, random.Random()
    _divide(patch, random, first, second, lambda: second.setstate(first.getstate()))
    os.register_at_fork(after_in_child=second.seed)  # as Python does for its own


def divide_numpy(patch: Patch, random: Any) -> None:
    generators = first, second = random.mtrand._rand, random.RandomState()

    class Core(ModuleType):
        """SciPy and scikit-learn take the generator itself from here."""

        _rand = property(lambda _: generators[own.index])

    def copy() -> None:
        state = first.get_state(legacy=False)
        if state["bit_generator"] == "MT19937":
            second.set_state(state)

    _divide(patch, random, first, second, copy)
    random.mtrand.__class__ = Core
