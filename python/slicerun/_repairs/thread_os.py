"""Gives each device's thread its own os.environ and working directory."""

from __future__ import annotations

import os
import sys
from typing import Any

from . import device_threads
from .device_threads import own
from .patch import Function, Patch

_CLONE_FS = 0x200


def _device_variables(process: dict[bytes, bytes]) -> dict[bytes, bytes]:
    """The launcher counts processes. The script is to see devices, as it does on any other TPU."""
    runtime = sys.modules["torch_xla.runtime"]
    numbers = dict.fromkeys((b"RANK", b"ROLE_RANK"), runtime.global_ordinal())
    numbers.update(dict.fromkeys((b"WORLD_SIZE", b"ROLE_WORLD_SIZE"), runtime.world_size()))
    numbers[b"LOCAL_RANK"] = runtime.local_ordinal()
    numbers[b"LOCAL_WORLD_SIZE"] = runtime.local_device_count()
    return {name: b"%d" % number for name, number in numbers.items() if name in process}


def divide_variables(patch: Patch, pjrt: Any) -> None:
    """C code, and a program that is started without `env`, still see the last value set."""
    patch.require(pjrt, "initialize_multiprocess")
    environ_type = type(os.environ)

    # Both are kept in the instance, since Datasets replaces os.environ with a deep copy.
    def data(mapping: Any) -> Any:
        stored = vars(mapping)
        return stored.get("_second_data", stored["_data"]) if own.index else stored["_data"]

    def store(mapping: Any, value: Any) -> None:
        vars(mapping)["_data"] = value

    def part() -> None:
        second = dict(vars(os.environ)["_data"])
        vars(os.environ)["_second_data"] = vars(os.environb)["_second_data"] = second
        patch.set(environ_type, "_data", property(data, store))
        for name in "__setitem__", "__delitem__":
            patch.replace(environ_type, name, device_threads.for_both_if_importing)
        patch.replace(pjrt, "initialize_multiprocess", initialize)

    def initialize(_original: Function, *_place: Any, **_keywords: Any) -> None:
        """init_process_group would place the process again, by what are now a device's numbers."""
        model = pjrt.xm
        model.set_replication(pjrt.torch_xla.device(), model.get_xla_supported_devices())

    def enter() -> None:
        if "TORCHELASTIC_RUN_ID" in os.environ:
            patch.report()
            data(os.environ).update(_device_variables(data(os.environ)))

    device_threads.when_parting(patch, part)
    device_threads.on_entering.append(enter)


def divide_directory(patch: Patch, module: Any) -> None:
    start = -1

    def part() -> None:
        nonlocal start
        start = os.open(".", os.O_PATH)
        patch.replace(module, "chdir", lambda original, path: original(path))  # only to report

    def enter() -> None:
        import ctypes

        # A container may forbid the call, and the two then share a directory.
        if own.index and ctypes.CDLL(None).unshare(_CLONE_FS) == 0:
            os.fchdir(start)  # the first thread may have moved already

    device_threads.when_parting(patch, part)
    device_threads.on_entering.append(enter)
