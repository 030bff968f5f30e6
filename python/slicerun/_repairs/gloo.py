"""Keeps a job on the CPU from hanging as it ends."""

from __future__ import annotations

from typing import Any

from .patch import Function, Patch

_destroyed: list[Any] = []


def outlive_models(patch: Patch, c10d: Any) -> None:
    """A DDP model that held a group last would join its threads with the GIL, which they need."""

    def is_gloo(*_arguments: Any, **_keywords: Any) -> bool:
        return bool(c10d.is_initialized() and "gloo" in c10d.get_backend())

    def destroy(original: Function, *arguments: Any, **keywords: Any) -> None:
        _destroyed[:] = c10d._world.pg_map
        original(*arguments, **keywords)

    patch.require(c10d, "_world")
    patch.replace(c10d, "destroy_process_group", destroy, only_if=is_gloo)
