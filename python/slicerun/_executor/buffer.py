"""Arrays that may not have been computed yet."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import private
from .wire import DeviceError

_settling = threading.Lock()


class Outcome:
    """Whether some work has succeeded. A Future would cost a tenth of a small launch."""

    __slots__ = ("_listeners", "error")

    def __init__(self) -> None:
        self.error: DeviceError | None = None
        self._listeners: list[Callable[[], object]] | None = []

    def settle(self, error: DeviceError | None = None) -> Outcome:
        with _settling:
            self.error = error
            listeners, self._listeners = self._listeners, None
        for listener in listeners or ():
            listener()
        return self

    def then(self, listener: Callable[[], object]) -> None:
        """It runs at once, or else on the thread that settles."""
        with _settling:
            if self._listeners is not None:
                self._listeners.append(listener)
                return
        listener()

    def wait(self) -> None:
        settled = threading.Event()
        self.then(settled.set)
        settled.wait()
        if self.error:
            raise self.error


SUCCEEDED = Outcome().settle()


class Buffer:
    __slots__ = ("array", "outcome")

    def __init__(self, outcome: Outcome, array: Any = None) -> None:
        self.outcome = outcome
        self.array = array

    def get(self) -> Any:
        if self.array is None:
            self.outcome.wait()
        return self.array

    def view(self) -> NDArray[Any]:
        """While it lives, jaxlib copies the array if a program would overwrite it."""
        return np.asarray(private.own_shard(self.get()))
