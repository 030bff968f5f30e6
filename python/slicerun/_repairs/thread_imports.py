"""Mends an import that has waited for the other device's thread to finish the same one."""

from __future__ import annotations

import functools
import sys
from typing import Any

from . import device_threads
from .patch import Patch


def follow_replaced_modules(patch: Patch, bootstrap: Any) -> None:
    """Transformers and others put a lazy module in their own place at the end of their import.
    Python gives the thread that waited the module that was there before."""
    wait = bootstrap._lock_unlock_module

    def wait_and_follow(name: str) -> None:
        before = sys.modules.get(name)
        wait(name)
        after = sys.modules.get(name, before)
        if before is not None and after is not before:
            patch.report()
            vars(before)["__getattr__"] = functools.partial(getattr, after)

    device_threads.when_parting(
        patch, lambda: patch.set(bootstrap, "_lock_unlock_module", wait_and_follow)
    )
