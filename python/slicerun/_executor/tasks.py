"""The thread that runs one device's launches."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable


class Tasks:
    def __init__(self, rank: int) -> None:
        self._waiting: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        threading.Thread(target=self._run, name=f"core {rank}", daemon=True).start()

    def post(self, task: Callable[[], None]) -> None:
        """Tasks run in order, and must not raise."""
        self._waiting.put(task)

    def _run(self) -> None:
        while True:
            self._waiting.get()()
