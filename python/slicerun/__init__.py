"""Runs a notebook's training function on a TPU: `from slicerun import notebook_launcher`."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._notebook.api import LaunchError, detect, notebook_launcher

__all__ = ["LaunchError", "detect", "notebook_launcher"]


def __getattr__(name: str) -> Any:
    """Every task runs this file, also in a Python that has no cloudpickle."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("._notebook.api", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
