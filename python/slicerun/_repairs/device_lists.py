"""Adds the TPU to lists of devices that have lost it, or never had it."""

from __future__ import annotations

import re
from typing import Any

from .collectives import is_on_torch_tpu, is_on_xla
from .patch import Function, Patch

_TPU_NAMES = re.compile("xla|tpu")


def restore_tpu_type(patch: Patch, dataclasses: Any) -> None:
    class FormerName:
        def __get__(self, _member: Any, types: Any) -> Any:
            patch.report()
            return types.XLA

    if not hasattr(dataclasses.DistributedType, "TPU"):
        patch.set(dataclasses.DistributedType, "TPU", FormerName())


def allow_local_sgd(patch: Patch, local_sgd: Any) -> None:
    """It needs only no_sync and reduce. Its list of devices is all that it reads the types for."""
    types = local_sgd.DistributedType

    class TypesWithXla:
        def __getattr__(self, name: str) -> Any:
            if name == "MULTI_CPU" and is_on_xla():
                patch.report()
                return types.XLA
            return getattr(types, name)

    patch.set(local_sgd, "DistributedType", TypesWithXla())


def do_without_kernels(patch: Patch, hub_kernels: Any) -> None:
    def is_for_xla(_model: Any, **named: Any) -> bool:
        return named.get("device") == "xla"

    def kernelize(original: Function, model: Any, **named: Any) -> Any:
        """Only a name is checked against the list. Each layer falls back to its own code."""
        import torch

        return original(model, **{**named, "device": torch.device("xla")})

    if hasattr(hub_kernels, "_kernels_kernelize"):  # or else no model uses kernels unasked
        patch.replace(hub_kernels, "_kernels_kernelize", kernelize, only_if=is_for_xla)


def sort_profiles(patch: Patch, profiler: Any) -> None:
    def is_by_tpu(_events: Any, sort_by: Any = None, *_rest: Any, **_named: Any) -> bool:
        return bool(_TPU_NAMES.search(sort_by or ""))

    def table(original: Function, events: Any, sort_by: str, *rest: Any, **named: Any) -> Any:
        return original(events, _TPU_NAMES.sub("device", sort_by), *rest, **named)

    patch.replace(profiler.EventList, "table", table, only_if=is_by_tpu)


def compile_for_tpu(patch: Patch, dataclasses: Any) -> None:
    def asks_for_inductor(plugin: Any) -> bool:
        return plugin.backend == dataclasses.DynamoBackend.INDUCTOR and is_on_torch_tpu()

    def to_kwargs(original: Function, plugin: Any) -> Any:
        """TorchTPU is torch.compile's default, and the modes are Inductor's."""
        return {k: v for k, v in original(plugin).items() if k not in ("backend", "mode")}

    patch.replace(dataclasses.TorchDynamoPlugin, "to_kwargs", to_kwargs, only_if=asks_for_inductor)
