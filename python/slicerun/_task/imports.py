"""Acts on a module once the script has imported it, so that an unused one costs nothing."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """A finder that asks the others, and adds to what they find. Every import passes through it."""

    def __init__(self) -> None:
        self.actions: dict[str, list[Callable[[Any], None]]] = {}
        self._is_searching = False  # Python calls finders under its import lock

    def find_spec(
        self, name: str, _path: Sequence[str] | None, _target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            # A library may look for a module without importing it, so actions stay until this runs.
            def exec_module(module: ModuleType) -> None:
                execute(module)
                for action in self.actions.pop(module.__name__, ()):
                    action(sys.modules.get(module.__name__, module))

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()


def after_import(name: str, action: Callable[[Any], None]) -> None:
    if name in sys.modules:
        action(sys.modules[name])
        return
    _watcher.actions.setdefault(name, []).append(action)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)
