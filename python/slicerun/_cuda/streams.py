"""CUDA's streams and events. All work runs in the order given, which satisfies any wait."""

from __future__ import annotations

from typing import Any

import torch


class Event:
    def __init__(self, enable_timing: bool = False, *_rest: Any, **_keywords: Any) -> None:
        self._event = torch.Event("tpu", enable_timing=enable_timing)

    def record(self, stream: Stream | None = None) -> None:
        self._event.record()

    def wait(self, stream: Stream | None = None) -> None:
        pass

    def query(self) -> bool:
        return bool(self._event.query())

    def synchronize(self) -> None:
        self._event.synchronize()

    def elapsed_time(self, end_event: Event) -> float:
        return float(self._event.elapsed_time(end_event._event))


class Stream:
    def __init__(self, device: Any = None, priority: int = 0, **_keywords: Any) -> None:
        self.device = torch.device("tpu", 0)
        self.priority = priority

    def __enter__(self) -> Stream:
        return self

    def __exit__(self, *_error: object) -> None:
        pass

    def wait_stream(self, stream: Stream) -> None:
        pass

    def wait_event(self, event: Event) -> None:
        pass

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def synchronize(self) -> None:
        torch.accelerator.synchronize()

    def query(self) -> bool:
        self.synchronize()
        return True
