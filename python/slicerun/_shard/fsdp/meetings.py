"""Lets one rank ask the others for their shares, though they have gone on with the script.

Before a rank waits for the others on its device, changes a sharded tensor or exits, it meets them
on the host. A rank that wants something comes to that meeting with a question, and the others
answer it before they go on. So none is ever a step ahead, or stuck where it cannot answer.
"""

from __future__ import annotations

import atexit
import datetime
import pickle
import zlib
from collections.abc import Callable
from typing import Any

import torch
from torch import distributed

from ..._repairs.patch import Function, Patch
from .. import versions
from ..plan import Plan

RUN = "runs the model"
CHANGE = "steps an optimizer or loads a state"
_COMMUNICATE = "waits in a collective"
_EXIT = "has ended"
_ASK = "asks"
_PURPOSES = (RUN, CHANGE, _COMMUNICATE, _EXIT, _ASK)

_COLLECTIVES = (
    *("all_gather", "all_gather_into_tensor", "all_gather_object", "all_gather_single"),
    *("all_reduce", "all_to_all", "all_to_all_single", "barrier", "broadcast"),
    *("broadcast_object_list", "destroy_process_group", "gather", "gather_object", "reduce"),
    *("reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor", "scatter"),
    "scatter_object_list",
)
_PATIENCE = datetime.timedelta(days=365)  # hangs are the launcher's to notice

_group: Any = None
_answer: Callable[[int, Any], None]
_route = 0


def begin(answer: Callable[[int, Any], None]) -> None:
    """`answer` gets the rank that asks, and its question."""
    global _group, _answer
    # Unknown to torch.distributed, so it outlives destroy_process_group.
    store = distributed.PrefixStore("slicerun", distributed.distributed_c10d._get_default_store())
    rank, size = distributed.get_rank(), distributed.get_world_size()
    _group, _answer = distributed.ProcessGroupGloo(store, rank, size, _PATIENCE), answer
    atexit.register(_leave)


def has_begun() -> bool:
    return _group is not None


def rank() -> int:
    return int(_group.rank())


def size() -> int:
    return int(_group.size())


def _bytes_of(tensor: Any) -> Any:
    return tensor.view(-1).view(torch.uint8)


def send(tensor: Any, to: int) -> None:
    if tensor.numel():
        _group.send([_bytes_of(tensor.contiguous())], to, 0).wait()


def receive(tensor: Any, sender: int) -> Any:
    if tensor.numel():
        _group.recv([_bytes_of(tensor)], sender, 0).wait()
    return tensor


def exchange(*numbers: int) -> list[list[int]]:
    """Every rank's."""
    own = torch.tensor(numbers, device="cpu")
    rows = [torch.empty_like(own) for _ in range(size())]
    _group.allgather([rows], [own]).wait()
    return [row.tolist() for row in rows]


def pass_through(layer: int) -> None:
    """Ranks that run different layers would gather one weight from the shares of several."""
    global _route  # noqa: PLW0603
    _route = zlib.crc32(str(layer).encode(), _route)


def _attend(purpose: str, question: bytes = b"") -> tuple[list[str], list[int]]:
    """Returns each rank's purpose and route. Questions are settled in the order of the ranks."""
    rows = exchange(_PURPOSES.index(purpose), _route, len(question))
    for asker, (_, _, length) in enumerate(rows):
        if length:
            text = bytearray(question if asker == rank() else length)
            _group.broadcast(torch.frombuffer(text, dtype=torch.uint8), asker).wait()
            _answer(asker, pickle.loads(text))
    return [_PURPOSES[row[0]] for row in rows], [row[1] for row in rows]


def ask(question: Any) -> None:
    """Every rank answers it, this one too."""
    _attend(_ASK, pickle.dumps(question))


def meet(purpose: str) -> None:
    purposes = [_ASK]
    while _ASK in purposes:
        purposes, routes = _attend(purpose)
    if purpose == _EXIT or (len(set(purposes)) == 1 and len(set(routes)) == 1):
        return
    for other, theirs in enumerate(purposes):
        if theirs != purpose:
            raise RuntimeError(
                f"rank {rank()} {purpose} while rank {other} {theirs}. Under --shard each rank "
                "holds a part of the model, so all must run, step and load it together"
            )
    raise RuntimeError(
        "the ranks have run different layers of the model. Under --shard each rank holds a part of "
        "every layer, so all must run the same ones; --shard replicated has no such rule"
    )


def _leave() -> None:
    global _group  # noqa: PLW0603
    try:
        meet(_EXIT)
    except RuntimeError:
        pass  # a rank has failed, and says so itself
    finally:
        _group = None


def precede_collectives(patch: Patch, _torch: Any, _plan: Plan) -> None:
    def is_of_whole_job(*arguments: Any, **keywords: Any) -> bool:
        """FSDP's own name their group, and follow a meeting as it is."""
        values = *arguments, *keywords.values()
        return has_begun() and not any(isinstance(v, distributed.ProcessGroup) for v in values)

    def meet_first(collective: Function, *arguments: Any, **keywords: Any) -> Any:
        meet(_COMMUNICATE)
        return collective(*arguments, **keywords)

    versions.check("torch")
    for name in _COLLECTIVES:
        if hasattr(distributed, name):
            patch.replace(distributed, name, meet_first, only_if=is_of_whole_job)
