"""A pod's hosts may share a disk or each have their own. A checkpoint must be whole on each."""

from __future__ import annotations

import contextlib
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .collectives import is_on_torch_tpu, is_on_xla
from .patch import Function, Patch


def is_first_to_see(folder: str, index: int, share: Callable[[int], int]) -> bool:
    """Whether no caller with a lower index has the same folder.

    `share` waits for all callers, and returns the value that one of them has given.
    """
    token = share(secrets.randbits(31))
    marks = [Path(folder, f".slicerun-{token}-{each}") for each in range(index + 1)]
    os.makedirs(folder, exist_ok=True)
    marks[-1].touch()
    share(0)
    is_first = not {mark.name for mark in marks[:-1]} & set(os.listdir(folder))
    share(0)
    marks[-1].unlink()
    return is_first


@contextlib.contextmanager
def draft_of(file: Any, index: int) -> Iterator[str]:
    """For hosts that may be writing the same file at once."""
    path = os.path.realpath(file)
    draft = f"{path}.{index}.part"
    try:
        yield draft
        os.replace(draft, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(draft)


def has_several_hosts() -> bool:
    if is_on_torch_tpu():
        return int(os.environ.get("WORLD_SIZE", "1")) > int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    if not is_on_xla():
        return False
    from torch_xla import runtime

    return not runtime.is_spmd() and runtime.global_device_count() > runtime.local_device_count()


def save_state_on_each_host(patch: Patch, checkpointing: Any) -> None:
    """A script may call save_state on one rank alone, so the hosts cannot agree on a writer."""

    def is_on_pod(*_arguments: Any, **_keywords: Any) -> bool:
        return has_several_hosts()

    def save(original: Function, obj: Any, f: Any, **named: Any) -> None:
        state = checkpointing.PartialState()
        if state.is_local_main_process:
            with draft_of(f, state.process_index) as draft:
                original(obj, draft, **{**named, "save_on_each_node": True})

    patch.replace(checkpointing, "save", save, only_if=is_on_pod)
