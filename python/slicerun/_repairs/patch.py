"""The changes of one repair, which are checked as they are made and can be taken back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .._task import status

Function = Callable[..., Any]

_ABSENT = object()
_POSITIONAL = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)


class Misfit(Exception):
    """The library is not as the repair expects."""


def _label(owner: Any, name: str) -> str:
    return f"{getattr(owner, '__name__', type(owner).__name__)}.{name}"


def _check_parameters(label: str, original: Function, replacement: Function) -> None:
    """Callers may pass any parameter by name, so those that we name must be the original's."""
    if not inspect.isfunction(inspect.unwrap(original)):
        return
    theirs = list(inspect.signature(original).parameters.values())
    ours = list(inspect.signature(replacement).parameters.values())[1:]
    for index, own in enumerate(p for p in ours if p.kind in _POSITIONAL):
        their = theirs[index] if index < len(theirs) else None
        if their and their.kind is inspect.Parameter.VAR_POSITIONAL:
            return
        is_nameless = own.kind is inspect.Parameter.POSITIONAL_ONLY
        if not their or not (is_nameless or their.name in (own.name, "self", "cls")):
            raise Misfit(f"{label} no longer takes {own.name}")


class Patch:
    def __init__(self, name: str, is_quiet: bool) -> None:
        self.name = name
        self._is_reported = is_quiet
        self._replaced: list[tuple[Any, str, Any]] = []

    def report(self) -> None:
        """Tells the user that the repair has taken effect."""
        if not self._is_reported:
            self._is_reported = True
            status.remark(f"repair {self.name}")

    @staticmethod
    def require(owner: Any, *names: str) -> None:
        for name in names:
            if inspect.getattr_static(owner, name, _ABSENT) is _ABSENT:
                raise Misfit(f"it has no {_label(owner, name)}")

    def set(self, owner: Any, name: str, value: Any) -> None:
        self._replaced.append((owner, name, vars(owner).get(name, _ABSENT)))
        setattr(owner, name, value)

    def replace(
        self,
        owner: Any,
        name: str,
        replacement: Function,
        only_if: Function | None = None,
        reports: bool = True,
    ) -> None:
        """For a function, any kind of method, or a property's getter.

        `replacement` gets the original before the caller's arguments. A call for whose arguments
        `only_if` is false goes to the original; any other counts as the repair taking effect,
        unless `reports` is false.
        """
        self.require(owner, name)
        old = inspect.getattr_static(owner, name)
        original = old.fget if isinstance(old, property) else old
        if isinstance(old, (classmethod, staticmethod)):
            original = old.__func__
        assert original
        _check_parameters(_label(owner, name), original, replacement)

        @functools.wraps(original)
        def repaired(*arguments: Any, **keywords: Any) -> Any:
            if only_if and not only_if(*arguments, **keywords):
                return original(*arguments, **keywords)
            if reports:
                self.report()
            return replacement(original, *arguments, **keywords)

        if isinstance(old, property):
            self.set(owner, name, old.getter(repaired))
        else:
            self.set(owner, name, repaired if old is original else type(old)(repaired))

    def undo(self) -> None:
        while self._replaced:
            owner, name, old = self._replaced.pop()
            if old is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, old)
