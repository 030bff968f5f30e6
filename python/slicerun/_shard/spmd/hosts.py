"""What the hosts must agree on. Under SPMD, torch_xla's own rendezvous reaches no other host."""

from __future__ import annotations

import os
import random
import secrets
from collections.abc import Callable
from typing import Any

import numpy
import torch
import torch_xla
from torch_xla import runtime
from torch_xla.core import xla_model

from ..._repairs import disks
from ..._repairs.patch import Patch
from .. import versions
from ..plan import Plan
from . import mesh


def _share(value: int) -> int:
    """Waits for every host, and returns the value of the one that has the first device."""
    values = torch.full([mesh.size()], value, dtype=torch.int32)
    sent = xla_model.send_cpu_data_to_device([values], torch_xla.device(), mesh.BySample())[0]
    return int(sent.cpu()[0])


def is_writer_in(folder: str) -> bool:
    """Whether no host before this one sees the same folder. Every host must call it."""
    is_alone = runtime.process_count() == 1
    return is_alone or disks.is_first_to_see(folder, runtime.process_index(), _share)


def _save_whole(save: Callable[..., None], obj: Any, f: Any, *rest: Any, **named: Any) -> None:
    """Hosts that share a disk write the same file at once."""
    if not isinstance(f, (str, os.PathLike)) or (os.path.exists(f) and not os.path.isfile(f)):
        save(obj, f, *rest, **named)
        return
    with disks.draft_of(f, runtime.process_index()) as draft:
        save(obj, draft, *rest, **named)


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
