"""Says which of a v2 or v3 chip's two devices a thread works for.

The first device keeps the process's own state, and the second gets a copy when the two part. A
thread or a fork works for the device of the thread that started it.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from .._task import status
from .patch import Function, Patch

_MARK = "_slicerun_device"


class _Own(threading.local):
    def __init__(self) -> None:
        self.index: int = getattr(threading.current_thread(), _MARK, 0)


own = _Own()
on_entering: list[Callable[[], None]] = []  # run in each device's thread
_on_parting: list[tuple[Patch, Callable[[], None]]] = []
_parting = threading.Lock()
_parted_in = 0


def have_parted() -> bool:
    return bool(_parted_in)


def is_fork() -> bool:
    """Whether this process was forked from one of the two threads."""
    return _parted_in not in (0, os.getpid())


def when_parting(patch: Patch, action: Callable[[], None]) -> None:
    """At once if they have parted, as for a library that is imported late."""
    if _parted_in:
        action()
    else:
        _on_parting.append((patch, action))


def part() -> None:
    """To be called before either device's thread runs any of the script."""
    global _parted_in  # noqa: PLW0603
    with _parting:
        if not _parted_in:
            for patch, action in _on_parting:
                try:
                    action()
                except Exception as error:
                    patch.undo()
                    status.remark(f"note the repair {patch.name} does not fit ({error!r})")
            _parted_in = os.getpid()


@contextlib.contextmanager
def acting_for(index: int) -> Iterator[None]:
    usual, own.index = own.index, index
    try:
        yield
    finally:
        own.index = usual


def is_importing() -> bool:
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name != "_find_and_load":
        frame = frame.f_back
    return frame is not None


def for_both_if_importing(original: Function, *arguments: Any, **keywords: Any) -> None:
    """A module runs once for both devices, so what it sets must hold for both."""
    if is_importing():
        with acting_for(1 - own.index), contextlib.suppress(KeyError):
            original(*arguments, **keywords)
    original(*arguments, **keywords)


def track(patch: Patch, runtime: Any) -> None:
    """Each device's thread calls this function first, in a task or a child of xmp.spawn."""

    def enter() -> None:
        if threading.current_thread() is not threading.main_thread():
            part()
        own.index = int(runtime.torch_xla._XLAC._xla_get_default_device().rpartition(":")[2])
        if _parted_in:
            for action in on_entering:
                action()

    def begin(original: Function) -> None:
        if runtime.addressable_device_count() == 2:
            enter()  # first, since other repairs of this function read the thread's seed
        original()

    def start(original: Function, thread: threading.Thread) -> None:
        setattr(thread, _MARK, own.index)
        original(thread)

    patch.replace(runtime, "_init_world_size_ordinal", begin)
    patch.replace(threading.Thread, "start", start)
