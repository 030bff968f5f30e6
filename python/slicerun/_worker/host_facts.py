"""Has torch_xla read the facts about its host from the host's variables.

Told not to ask the metadata server, torch_xla prefers a process's own variables to them. It then
takes the task number for the worker id, and cannot parse the bounds that it wrote itself on tpu7x.
Nor can it place the children of xmp.spawn in part of a slice; the launcher then lists their places.

This file imports nothing from the package, since the children of xmp.spawn run it by its path.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

_HOST_VARIABLES = {
    "TPU_PROCESS_BOUNDS": "TPU_HOST_BOUNDS",
    "TPU_CHIPS_PER_PROCESS_BOUNDS": "TPU_CHIPS_PER_HOST_BOUNDS",
    "WORKER_ID": "TPU_WORKER_ID",
}


def _place_children(tpu: Any, children: list[str]) -> None:
    def configure_topology(local_rank: int, *_ignored: Any) -> None:
        for assignment in children[local_rank].split():
            name, _, value = assignment.partition("=")
            os.environ[name] = value

    def configure_one_chip_topology() -> None:
        if os.environ["TPU_WORKER_HOSTNAMES"] == "localhost":
            configure_topology(0)
            address = os.environ["TPU_PROCESS_ADDRESSES"].split(",")[0]
            os.environ.update(TPU_PROCESS_BOUNDS="1,1,1", TPU_PROCESS_ADDRESSES=address)
        else:
            original()

    original = tpu.configure_one_chip_topology
    tpu.num_available_chips = tpu.num_local_processes = lambda: len(children)
    tpu.configure_topology = configure_topology
    tpu.configure_one_chip_topology = configure_one_chip_topology


def _correct(tpu: Any) -> None:
    if children := os.environ.get("SLICERUN_CHILDREN"):
        _place_children(tpu, children.split(";"))
    original = getattr(tpu, "build_tpu_env_from_vars", None)
    if not original:
        return

    def build_tpu_env_from_vars() -> Any:
        facts = {key: os.environ[v] for key, v in _HOST_VARIABLES.items() if v in os.environ}
        return {**original(), **facts}

    tpu.build_tpu_env_from_vars = build_tpu_env_from_vars


def correct(after_import: Callable[[str, Callable[[Any], None]], None]) -> None:
    after_import("torch_xla._internal.tpu", _correct)
