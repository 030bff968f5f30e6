"""Gives the second device's thread its own process groups in torch.distributed."""

from __future__ import annotations

from typing import Any

from . import device_threads
from .device_threads import own
from .patch import Patch


def divide(patch: Patch, c10d: Any) -> None:
    patch.require(c10d, "_world", "_World")
    registry = c10d.torch._C._distributed_c10d
    patch.require(registry, "_set_thread_isolation_mode")
    second: dict[str, Any] = {}

    def divided(name: str, usual: Any) -> property:
        def get(world: Any) -> Any:
            return second[name] if own.index else usual.fget(world)

        def assign(world: Any, value: Any) -> None:
            if own.index:
                patch.report()
                second[name] = value
            else:
                usual.fset(world, value)

        return property(get, assign)

    def part() -> None:
        if c10d.is_initialized():
            return
        for name, usual in list(vars(c10d._World).items()):
            if isinstance(usual, property) and name != "pg_config_info":  # made from the others
                second[name] = type(getattr(c10d._world, name))()
                patch.set(c10d._World, name, divided(name, usual))
        registry._set_thread_isolation_mode(True)  # both name their groups "0", "1" and so on

    device_threads.when_parting(patch, part)
