"""Carries arrays from one process's device to another's. Either end may come first."""

from __future__ import annotations

import threading
from collections.abc import Iterable
from concurrent.futures import Future
from typing import Any, NamedTuple

from numpy.typing import NDArray

from .wire import Code, DeviceError

Parcel = Future[NDArray[Any]]


class Route(NamedTuple):
    source: int
    target: int
    key: int  # the framework gives both ends the same


def _abandon(route: Route, parcel: Parcel) -> None:
    message = f"The process of device {route.source} exited before its cross-host transfer."
    parcel.set_exception(DeviceError(Code.UNAVAILABLE, message))


class Crossing:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sent: dict[Route, Parcel] = {}
        self._awaited: dict[Route, Parcel] = {}
        self._gone: set[int] = set()

    def send(self, route: Route) -> Parcel:
        """The caller settles it."""
        with self._lock:
            return self._awaited.pop(route, None) or self._sent.setdefault(route, Future())

    def receive(self, route: Route) -> Parcel:
        with self._lock:
            if route in self._sent:
                return self._sent.pop(route)
            parcel: Parcel = Future()
            if route.source in self._gone:
                _abandon(route, parcel)
            else:
                self._awaited[route] = parcel
            return parcel

    def leave(self, ranks: Iterable[int]) -> None:
        with self._lock:
            self._gone.update(ranks)
            routes = [route for route in self._awaited if route.source in self._gone]
            lost = {route: self._awaited.pop(route) for route in routes}
        for route, parcel in lost.items():
            _abandon(route, parcel)
