"""Leaves the root logger for the script to configure. Only the first basicConfig counts."""

from __future__ import annotations

import sys
from types import FrameType
from typing import Any

from .patch import Function, Patch


def _calling_package() -> str:
    """A function such as logging.info calls basicConfig on its caller's behalf."""
    frame: FrameType | None = sys._getframe()
    passed_over = ("logging", __name__.partition(".")[0])
    while frame:
        package: str = frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in passed_over:
            return package
        frame = frame.f_back
    return ""


def ignore_torch_xla(patch: Patch, logging: Any) -> None:
    has_ignored = False

    def configure(original: Function, **settings: Any) -> None:
        nonlocal has_ignored
        if _calling_package() == "torch_xla":
            has_ignored = True
            return
        if has_ignored and settings:
            patch.report()
        original(**settings)

    patch.replace(logging, "basicConfig", configure, reports=False)
