"""Has torch_xla read the facts about its host from the host's variables.

Told not to ask the metadata server, torch_xla prefers a process's own variables to them. It then
takes the task number for the worker id, and cannot parse the bounds that it wrote itself on tpu7x.
Nor can it place the children of xmp.spawn in part of a slice; the launcher then lists their places.
"""

from __future__ import annotations

import os
from typing import Any

from .patch import Function, Patch

_HOST_VARIABLES = {
    "TPU_PROCESS_BOUNDS": "TPU_HOST_BOUNDS",
    "TPU_CHIPS_PER_PROCESS_BOUNDS": "TPU_CHIPS_PER_HOST_BOUNDS",
    "WORKER_ID": "TPU_WORKER_ID",
}


def read_variables(patch: Patch, tpu: Any) -> None:
    def build(original: Function) -> Any:
        facts = {key: os.environ[v] for key, v in _HOST_VARIABLES.items() if v in os.environ}
        return {**original(), **facts}

    patch.replace(tpu, "build_tpu_env_from_vars", build)


def place_children(patch: Patch, tpu: Any) -> None:
    if not os.environ.get("SLICERUN_CHILDREN"):
        return
    children = os.environ["SLICERUN_CHILDREN"].split(";")

    def place(_original: Function, local_rank: int, *_ignored: Any) -> None:
        for assignment in children[local_rank].split():
            name, _, value = assignment.partition("=")
            os.environ[name] = value

    def place_alone(original: Function) -> None:
        if os.environ["TPU_WORKER_HOSTNAMES"] == "localhost":
            place(original, 0)
            address = os.environ["TPU_PROCESS_ADDRESSES"].split(",")[0]
            os.environ.update(TPU_PROCESS_BOUNDS="1,1,1", TPU_PROCESS_ADDRESSES=address)
        else:
            original()

    patch.replace(tpu, "num_available_chips", lambda _: len(children))
    patch.replace(tpu, "num_local_processes", lambda _: len(children))
    patch.replace(tpu, "configure_topology", place)
    patch.replace(tpu, "configure_one_chip_topology", place_alone)
