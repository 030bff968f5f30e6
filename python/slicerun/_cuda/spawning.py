"""Gives a chip to each rank that the script starts itself, and keeps their parent off the TPU.

src/plan/tpu_variables.c plans each child's variables.
"""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from .._repairs.patch import Function, Patch
from .._task import device_use, status, surprises
from . import hooks, limits, sources

_PLAN = "SLICERUN_CUDA_CHILD_"


def _plans() -> list[str]:
    return [name for name in os.environ if name.startswith(_PLAN)]


def is_parent() -> bool:
    return f"{_PLAN}0" in os.environ


def count_devices() -> int:
    """This host's, without opening any."""
    return len(_plans()) or int(os.environ.get("LOCAL_WORLD_SIZE", "1"))


def check_count(what: str, wanted: int, there: int) -> None:
    """With fewer, the TPU's runtime would wait for the rest for ever."""
    if wanted != there:
        status.refuse(
            f"{limits.where()} asks for {what}={wanted}, and the TPU needs {there}: one process "
            "for each device",
            "change that number, or choose as many devices with --num_processes",
        )


@contextlib.contextmanager
def _as_child(rank: int) -> Iterator[None]:
    """Whether it is forked or spawned, a child starts with its parent's variables."""
    before = dict(os.environ)
    lines = os.environ[f"{_PLAN}{rank % count_devices()}"].splitlines()
    for name in _plans():
        del os.environ[name]
    os.environ.update(line.partition("=")[::2] for line in lines)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _rank_of(process: Any) -> int | None:
    """A function of the script's whose first argument is a number is taken to run that rank."""
    target, arguments = process._target, process._args
    home = getattr(target, "__module__", None)
    if home == "torch.multiprocessing.spawn":
        return int(arguments[1])
    is_rank = home in sources.own_modules and arguments and type(arguments[0]) is int
    return arguments[0] if is_rank else None


def _joins_group(target: Any) -> bool:
    """Whether it, or a function of the script's that it names, starts a process group."""
    modules = filter(None, map(sys.modules.get, sources.own_modules))
    unread = {name: value for module in modules for name, value in vars(module).items()}
    reached = [target]
    for function in reached:
        if getattr(function, "__module__", None) in sources.own_modules:
            names = getattr(getattr(function, "__code__", None), "co_names", ())
            if "init_process_group" in names or "init_device_mesh" in names:
                return True
            reached += [unread.pop(name) for name in names if name in unread]
    return False


def _has_opened_tpu() -> bool:
    tpu = getattr(sys.modules.get("torch"), "tpu", None)
    return bool(tpu and tpu.is_initialized())


def _ask_for_whole_host() -> NoReturn:
    """The launcher starts the job anew, unless it has been told how to or work has been done."""
    surprises.notice("gpu_spawn")
    status.refuse(
        f"{limits.where()} starts a process for each GPU, and each chip already has one",
        "add --process-model host",
    )


def place_children(patch: Patch, process: Any) -> None:
    def start(original: Function, self: Any) -> Any:
        rank = _rank_of(self)
        if rank is None:
            return original(self)
        if not is_parent():
            if status.is_worker() and _joins_group(self._target):
                _ask_for_whole_host()
            return original(self)
        if _has_opened_tpu():
            status.refuse(
                f"the script used the device before it started its ranks at {limits.where()}, and "
                "a chip serves only one process",
                "keep tensors and models on the CPU until each rank has started",
            )
        device_use.leave_to_children()
        with _as_child(rank):
            return original(self)

    patch.replace(process.BaseProcess, "start", start)


def check_spawn(patch: Patch, spawn: Any) -> None:
    def start_processes(
        original: Function, fn: Any, args: Any = (), nprocs: int = 1, *rest: Any, **keywords: Any
    ) -> Any:
        if is_parent():
            check_count("nprocs", nprocs, count_devices())
        elif status.is_worker() and not hooks.torch.distributed.is_initialized():
            _ask_for_whole_host()
        return original(fn, args, nprocs, *rest, **keywords)

    patch.replace(spawn, "start_processes", start_processes)


def seed_without_opening(patch: Patch, tpu: Any) -> None:
    """torch.manual_seed would take every chip of the host. No child inherits a device's seed."""
    seed_all = tpu.manual_seed_all
    patch.set(tpu, "manual_seed_all", lambda seed: None if is_parent() else seed_all(seed))
