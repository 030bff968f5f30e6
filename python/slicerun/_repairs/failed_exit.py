"""Lets a rank that has failed leave TorchTPU by itself.

TorchTPU's exit handler enters a barrier, which the other ranks meet with whatever collective is
their next. It then logs its statistics, which push the traceback out of the rank's last lines.
"""

from __future__ import annotations

import os
from typing import Any

from .._task import failure
from .patch import Function, Patch


def skip_barrier(patch: Patch, device_module: Any) -> None:
    runtime = device_module._device_ops_backend
    patch.require(runtime, "_is_initialized", "_shutdown_runtime")

    def shut_down(_original: Function, _cls: Any) -> None:
        if not runtime._is_initialized():
            return
        stderr = os.dup(2)
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        try:
            runtime._shutdown_runtime()
        finally:
            os.dup2(stderr, 2)

    patch.replace(
        device_module._DeviceModule,
        "_shutdown_runtime",
        shut_down,
        only_if=lambda _: failure.has_failed,
        reports=False,
    )
