"""Carries an exception from a task to the notebook, as its own type where that is possible."""

from __future__ import annotations

import contextlib
import pickle
from typing import Any

from . import pickling
from .errors import LaunchError, WorkerTraceback


def pack(error: Exception, traceback: str, definitions: list[Any]) -> bytes:
    def attempt(value: object) -> bytes:
        with contextlib.suppress(LaunchError):
            return pickling.dump_reply(value, definitions)
        return b""

    summary = type(error).__name__, str(error)
    return pickle.dumps((attempt(error), attempt(type(error)), summary, traceback))


def _rebuild(whole: bytes, kind: bytes, summary: tuple[str, str], definitions: list[Any]) -> Any:
    name, message = summary
    with contextlib.suppress(Exception):
        error = pickling.load_reply(whole, definitions)
        if str(error) == message:
            return error
    # Pickle calls the constructor with `args`, which many exceptions of one's own cannot take.
    with contextlib.suppress(Exception):
        error_class = pickling.load_reply(kind, definitions)
        error = error_class.__new__(error_class)
        error.args = (message,)
        if message in str(error):
            return error
    return LaunchError(f"{name}: {message}")


def unpack(data: bytes, rank: int, definitions: list[Any]) -> Exception:
    whole, kind, summary, traceback = pickle.loads(data)
    error: Exception = _rebuild(whole, kind, summary, definitions)
    error.__cause__ = WorkerTraceback(rank, traceback)
    return error
