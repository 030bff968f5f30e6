"""Notices when the script reads a stand-in, and says where that decides what it does next."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

from .._repairs.patch import Function, Patch
from . import flow, guard

_EVENTS = os.path.join(os.environ["SLICERUN_REHEARSAL"], "events")
_events = os.open(_EVENTS, os.O_RDWR | os.O_APPEND)


class _Thread(threading.local):
    stand_ins = 0


_thread = _Thread()
_any_read = threading.Event()


def position() -> int:
    return os.fstat(_events).st_size


def has_stand_in_since(start: int) -> bool:
    return b" stand-in\n" in os.pread(_events, position() - start, start)


def _say(file: str, line: int) -> None:
    where = file if os.path.relpath(file).startswith("..") else os.path.relpath(file)
    guard.note(
        f"Control flow at {where}:{line} depends on a stand-in, so the real job may go another way."
    )


def found_stand_in() -> None:
    _thread.stand_ins += 1
    _any_read.set()
    for file, line in flow.branches_after(sys._getframe(1)):
        _say(file, line)


def skipped(size: int) -> None:
    """For a read that the plugin was spared, and the real job would wait for."""
    os.write(_events, f"read {size} stand-in\n".encode())
    found_stand_in()


def decide(original: Function, array: Any, /) -> bool:
    """For `__bool__`. A library's own checks are not the user's business."""
    before = _thread.stand_ins
    answer = bool(original(array))
    if _thread.stand_ins != before:
        caller = flow.caller_of_hook(sys._getframe())
        if caller and flow.is_users(caller):
            _say(caller.f_code.co_filename, caller.f_lineno)
    return answer


def watch_torch(patch: Patch, torch: Any) -> None:
    def is_on_device(tensor: Any, *_rest: Any, **_named: Any) -> bool:
        return not torch.compiler.is_compiling() and tensor.device.type in ("xla", "tpu")

    def read(original: Function, *arguments: Any, **keywords: Any) -> Any:
        start = position()
        value = original(*arguments, **keywords)
        if has_stand_in_since(start):
            found_stand_in()
        return value

    for name in "item", "tolist", "cpu", "to", "__float__", "__int__", "__bool__":
        patch.replace(torch.Tensor, name, read, only_if=is_on_device)
    patch.replace(torch.Tensor, "__bool__", decide, only_if=is_on_device)
    _watch_judge(patch, torch.optim.lr_scheduler.ReduceLROnPlateau, "step")


def _watch_judge(patch: Patch, owner: Any, method: str) -> None:
    """For a library's method that exists to act on a metric."""

    def judge(original: Function, *arguments: Any, **keywords: Any) -> Any:
        verdict = original(*arguments, **keywords)
        if _any_read.is_set():
            guard.note(
                f"Control flow in {owner.__name__} depends on a stand-in for its metric, so the "
                "real job may go another way."
            )
        return verdict

    patch.replace(owner, method, judge)


def watch_trainer(patch: Patch, callbacks: Any) -> None:
    _watch_judge(patch, callbacks.EarlyStoppingCallback, "check_metric_value")


def watch_lightning(patch: Patch, early_stopping: Any) -> None:
    _watch_judge(patch, early_stopping.EarlyStopping, "_evaluate_stopping_criteria")
