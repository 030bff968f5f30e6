"""What the hosts must agree on. Under SPMD, torch_xla's own rendezvous reaches no other host."""

from __future__ import annotations

import contextlib
import os
import random
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import torch
import torch_xla
from torch_xla import runtime
from torch_xla.core import xla_model

from .._repairs.patch import Patch
from . import mesh, versions
from .plan import Plan


def _share(value: int) -> int:
    """Waits for every host, and returns the value of the one that has the first device."""
    values = torch.full([mesh.size()], value, dtype=torch.int32)
    sent = xla_model.send_cpu_data_to_device([values], torch_xla.device(), mesh.BySample())[0]
    return int(sent.cpu()[0])


def is_writer_in(folder: str) -> bool:
    """Whether no host before this one sees the same folder. Every host must call it."""
    if runtime.process_count() == 1:
        return True
    token = _share(secrets.randbits(31))
    marks = [Path(folder, f".slicerun-{token}-{i}") for i in range(runtime.process_index() + 1)]
    os.makedirs(folder, exist_ok=True)
    marks[-1].touch()
    _share(0)
    is_first = not {mark.name for mark in marks[:-1]} & set(os.listdir(folder))
    _share(0)
    marks[-1].unlink()
    return is_first


def _save_whole(save: Callable[..., None], obj: Any, f: Any, *rest: Any, **named: Any) -> None:
    """Hosts that share a disk write the same file at once."""
    if not isinstance(f, (str, os.PathLike)) or (os.path.exists(f) and not os.path.isfile(f)):
        save(obj, f, *rest, **named)
        return
    path = os.path.realpath(f)
    own = f"{path}.{runtime.process_index()}.part"
    try:
        save(obj, own, *rest, **named)
        os.replace(own, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(own)


def _meet(rendezvous: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    payloads = rendezvous(*arguments, **keywords)
    _share(0)
    return payloads


def join(patch: Patch, _torch_xla: Any, _plan: Plan) -> None:
    """A script that sets no seed must still draw the same weights and batches on every host."""
    versions.check("torch_xla")
    if runtime.process_count() == 1:
        return
    seed = _share(secrets.randbits(31))
    random.seed(seed)
    numpy.random.seed(seed)
    torch.manual_seed(seed)
    patch.replace(xla_model, "rendezvous", _meet)
    patch.replace(torch, "save", _save_whole)
