"""Has the two devices' threads take turns at loading a model.

While a library loads one, it swaps functions of torch for the whole process, so that weights are
neither stored nor initialised. The other thread must then neither swap them too nor build a module.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Iterator
from typing import Any

from . import device_threads, thread_dtype
from .device_threads import own
from .patch import Function, Patch

_POLL_SECONDS = 0.005


class _Turns:
    def __init__(self) -> None:
        self._reset()
        os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._holder: int | None = None
        self._waiting: set[int] = set()
        self._builders: dict[int, int] = {}  # the device of each thread that has built a module

    def _wait_for_other(self) -> None:
        self._waiting.add(threading.get_ident())
        try:
            self._changed.wait_for(lambda: self._holder in (None, own.index))
        finally:
            self._waiting.remove(threading.get_ident())

    def before_building(self) -> None:
        self._builders[threading.get_ident()] = own.index
        # The holder may need the module that this thread is importing.
        if self._holder not in (None, own.index) and not device_threads.is_importing():
            with self._changed:
                self._wait_for_other()

    def _is_other_building(self) -> bool:
        """Nothing marks the end of a constructor, so only its thread's stack can tell."""
        module_type = sys.modules["torch"].nn.Module
        for thread, innermost in sys._current_frames().items():
            if self._builders.get(thread, own.index) == own.index or thread in self._waiting:
                continue
            frame: Any = innermost
            while frame:
                is_constructor = frame.f_code.co_name == "__init__"
                if is_constructor and isinstance(frame.f_locals.get("self"), module_type):
                    return True
                frame = frame.f_back
        return False

    @contextlib.contextmanager
    def take(self) -> Iterator[None]:
        if self._holder == own.index:
            yield
            return
        with self._changed:
            self._wait_for_other()
            self._holder = own.index
        try:
            with self._changed:
                while self._is_other_building():
                    self._changed.wait(_POLL_SECONDS)
            yield
        finally:
            with self._changed:
                self._holder = None
                self._changed.notify_all()


_turns = _Turns()


def _have_parted(*_arguments: Any, **_keywords: Any) -> bool:
    return device_threads.have_parted()


def _load(original: Function, *arguments: Any, **keywords: Any) -> Any:
    with _turns.take(), thread_dtype.kept_to_this_thread():
        return original(*arguments, **keywords)


@contextlib.contextmanager
def _swap(original: Function, *arguments: Any, **keywords: Any) -> Iterator[Any]:
    with _turns.take(), original(*arguments, **keywords) as value:
        yield value


def watch_modules(patch: Patch, torch: Any) -> None:
    def build(original: Function, *arguments: Any, **keywords: Any) -> None:
        _turns.before_building()
        original(*arguments, **keywords)

    device_threads.when_parting(patch, lambda: patch.replace(torch.nn.Module, "__init__", build))
    thread_dtype.install(patch, torch)


def _keep_untying_to_thread(patch: Patch, model_type: Any, initialization: Any) -> None:
    """The other thread may tie the weights of a model that it already has."""
    untied = threading.local()

    @contextlib.contextmanager
    def no_tie_weights(_original: Function) -> Iterator[None]:
        usual, untied.is_on = is_untied(), True
        try:
            yield
        finally:
            untied.is_on = usual

    def is_untied(*_arguments: Any, **_keywords: Any) -> bool:
        return getattr(untied, "is_on", False)

    patch.replace(initialization, "no_tie_weights", no_tie_weights, only_if=_have_parted)
    patch.replace(model_type, "tie_weights", lambda *_, **__: None, only_if=is_untied)


def take_turns_in_transformers(patch: Patch, modeling: Any) -> None:
    for name in "from_pretrained", "_from_config":
        patch.replace(modeling.PreTrainedModel, name, _load, only_if=_have_parted)
    initialization = sys.modules.get("transformers.initialization", modeling)
    if hasattr(initialization, "no_init_weights"):
        patch.replace(initialization, "no_init_weights", _swap, only_if=_have_parted)
    if hasattr(initialization, "no_tie_weights"):
        _keep_untying_to_thread(patch, modeling.PreTrainedModel, initialization)


def take_turns_in_accelerate(patch: Patch, big_modeling: Any) -> None:
    patch.replace(big_modeling, "init_on_device", _swap, only_if=_have_parted)
