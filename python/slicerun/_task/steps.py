"""Tells the tracer where steps end, which the launches of an eager backend do not show."""

from __future__ import annotations

import os
import sys
import weakref
from typing import Any

from .._repairs.patch import Patch


class _Counter:
    """Of several optimizers, it follows the first for as long as that exists."""

    def __init__(self, tracer: str) -> None:
        import ctypes

        self._end_step = ctypes.CDLL(tracer).slicerun_trace_step
        self._followed: weakref.ref[Any] | None = None

    def after_step(self, optimizer: Any, *_: Any) -> None:
        if sys.modules["torch"].compiler.is_compiling():
            return  # a compiled step is one program, which the tracer finds by itself
        if not self._followed or self._followed() is None:
            self._followed = weakref.ref(optimizer)
        if self._followed() is optimizer:
            self._end_step()


def follow_optimizers(_patch: Patch, optimizer: Any) -> None:
    if "SLICERUN_TRACE_PLUGIN" in os.environ:
        counter = _Counter(os.environ["TPU_LIBRARY_PATH"])
        optimizer.register_optimizer_step_post_hook(counter.after_step)
