"""What the `virtual_tpu` fixture gives a test."""

from __future__ import annotations

import contextlib
import functools
import inspect
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import cloudpickle

from ._notebook import executable, job
from ._notebook.errors import LaunchError

_SHOWN_CHARACTERS = 4000


@contextlib.contextmanager
def _sending_whole(function: Callable[..., Any]) -> Iterator[None]:
    """A task may be unable to import a test's module, and would not get pytest's assertions."""
    while isinstance(function, functools.partial):
        function = function.func
    module = inspect.getmodule(function)
    with contextlib.ExitStack() as undo:
        # pytest puts this name into the modules whose assertions it rewrites.
        is_test = module is not None and "@pytest_ar" in vars(module)
        if is_test and function.__module__ not in cloudpickle.list_registry_pickle_by_value():
            cloudpickle.register_pickle_by_value(module)
            undo.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


class VirtualSlice:
    """Each `call` and `run` is a job of its own, in fresh processes of the tests' interpreter."""

    def __init__(self, flags: Iterable[object]) -> None:
        self._flags = [str(flag) for flag in flags]

    def call(
        self, function: Callable[..., Any], *args: Any, framework: str | None = None
    ) -> list[Any]:
        """Calls `function(*args)` on every rank, and returns the results in rank order.

        A rank's exception is raised here. Any other failure is a LaunchError.
        """
        __tracebackhide__ = True
        if not callable(function):
            raise TypeError(f"call takes a function, not {function!r}; run takes a script")
        if framework not in (None, "torch", "jax"):
            raise ValueError(f"framework is 'torch' or 'jax', not {framework!r}")
        with _sending_whole(function):
            return job.run(function, args, self._flags, framework, is_on_tpu=True)

    def run(self, *command: object, status: int | None = 0) -> subprocess.CompletedProcess[str]:
        """Runs a script with its arguments, or "-m" and a module.

        Any other exit status than `status` is a LaunchError, unless that is None.
        """
        __tracebackhide__ = True
        with job.isolating_flags() as own_flags:
            result = subprocess.run(
                [executable.find(), "launch", *own_flags, *self._flags, *map(str, command)],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
            )
        # pytest shows these if the test fails.
        sys.stdout.write(result.stdout)
        sys.stderr.write(result.stderr)
        if status not in (None, result.returncode):
            raise LaunchError(
                f"slicerun launch ended with status {result.returncode}, not {status}\n"
                + result.stderr[-_SHOWN_CHARACTERS:],
                result.returncode,
            )
        return result
