"""Keeps rank 0 from waiting for ranks that do not run. Each is taken to do as rank 0 does."""

from __future__ import annotations

import concurrent.futures
import copy
import functools
import inspect
import os
from typing import Any

from .._repairs.patch import Function, Patch
from .._task import status
from . import guard


def _do_nothing(*_arguments: Any, **_keywords: Any) -> None:
    pass


class _Done:
    """The work of a collective that was over at once."""

    def __init__(self, result: Any) -> None:
        self._result = result

    def wait(self, *_timeout: Any, **_named: Any) -> bool:
        return True

    def is_completed(self) -> bool:
        return True

    def get_future(self) -> Any:
        import torch

        future: Any = torch.futures.Future()
        future.set_result([self._result])
        return future


def _reduce(own: Any, op: Any, size: int) -> Any:
    from torch.distributed import ReduceOp

    if op == ReduceOp.SUM:
        return (own * size).to(own.dtype)
    return own**size if op == ReduceOp.PRODUCT else own


def _fill(outputs: Any, own: Any) -> None:
    for output in outputs or ():
        output.copy_(own.view_as(output))


# What each collective does with the group's size and its own arguments, in their order.
_ON_HOST: dict[str, Function] = {
    "all_reduce": lambda n, own, op, *_: own.copy_(_reduce(own, op, n)),
    "reduce": lambda n, own, _to, op, *_: own.copy_(_reduce(own, op, n)),
    "all_gather": lambda _n, outputs, own, *_: _fill(outputs, own),
    "all_gather_into_tensor": lambda n, output, own, *_: _fill(output.view(n, -1), own),
    "gather": lambda _n, own, outputs, *_: _fill(outputs, own),
    "scatter": lambda _n, output, parts, *_: parts and output.copy_(parts[0]),
    "reduce_scatter": lambda n, output, parts, op, *_: output.copy_(_reduce(parts[0], op, n)),
    "reduce_scatter_tensor": lambda n, output, whole, op, *_: _fill(
        [output], _reduce(whole.view(n, -1)[0], op, n)
    ),
    "all_to_all": lambda _n, outputs, parts, *_: _fill(outputs, parts[0]),
    "all_to_all_single": lambda n, output, own, *_: _fill(output.view(n, -1), own.view(n, -1)[0]),
    "send": _do_nothing,
    "recv": _do_nothing,
    "isend": _do_nothing,
    "irecv": _do_nothing,
    "broadcast": _do_nothing,
}


def _answer_on_host(patch: Patch, c10d: Any, name: str) -> None:
    signature = inspect.signature(getattr(c10d, name))

    def answer(original: Function, *arguments: Any, **keywords: Any) -> Any:
        import torch

        call = signature.bind(*arguments, **keywords)
        call.apply_defaults()
        first = call.args[0][0] if isinstance(call.args[0], list) else call.args[0]
        group = call.arguments["group"]
        # A device's broadcast is a sum, to which the other ranks would have added zeros.
        if not (first.is_cpu or name == "broadcast") or c10d._rank_not_in_group(group):
            return original(*arguments, **keywords)
        with torch.no_grad():
            _ON_HOST[name](c10d.get_world_size(group), *call.args)
        is_async = call.arguments.get("async_op", name in ("isend", "irecv"))
        return _Done(call.args[0]) if is_async else None

    patch.replace(c10d, name, answer)


def _own_object(
    _original: Function, object_list: Any, obj: Any, *_rest: Any, **_named: Any
) -> None:
    object_list[:] = [copy.deepcopy(obj) for _ in object_list]


def _counted(text: str) -> str:
    return f"{len(text)}:{text}"


def _create_tpu_group(create: Function, store: Any, rank: int, size: int, *rest: Any) -> Any:
    """TorchTPU's ranks describe their devices in the store. The phantoms do so as one host."""
    if 1 < size < int(os.environ.get("WORLD_SIZE", size)):
        status.refuse(
            "a rehearsal cannot give TorchTPU a process group of only some of the ranks",
            "rehearse with a mesh of one dimension",
        )
    os.environ["TORCH_TPU_DEVICES_PER_HOST"] = "1"  # or it waits for its own host's ranks first
    if size > 1:
        peers, scope = range(1, size), f"nlag:world_topo:0:{size}"
        devices = (f"{_counted(f'world_topo:{n}')}{n},{n},{n},0,0,0,-1,TPU" for n in peers)
        store.set(
            f"{scope}:node:{store.add(f'{scope}:count', 1) - 1}", "".join(map(_counted, devices))
        )
        store.multi_set([f"local_rank:{n}" for n in peers], list(map(str, peers)))
    return create(store, rank, size, *rest)


def _register(original: Function, cls: Any, name: str, func: Any, *rest: Any, **named: Any) -> Any:
    if name in ("tpu", "tpu_dist"):
        func = functools.partial(_create_tpu_group, func)
    return original(cls, name, func, *rest, **named)


def stand_in_for_ranks(patch: Patch, c10d: Any) -> None:
    def open_store(original: Function, store: Any, /, *arguments: Any, **keywords: Any) -> None:
        keywords.update(zip(("host_name", "port", "world_size", "is_master", "timeout"), arguments))
        original(store, **{**keywords, "is_master": True, "wait_for_workers": False})

    def open_gloo(
        original: Function, group: Any, store: Any, rank: int, size: int, *rest: Any, **named: Any
    ) -> None:
        original(group, library.HashStore(), 0, 1, *rest, **named)

    def count_ranks(original: Function, group: Any, /) -> int:
        """Newer releases would ask the Gloo group, which has been told that it is alone."""
        return len(c10d._world.pg_group_ranks.get(group or c10d.GroupMember.WORLD, ())) or int(
            original(group)
        )

    patch.replace(c10d, "_get_group_size", count_ranks)
    patch.replace(c10d.Backend, "register_backend", _register)
    library = c10d.torch._C._distributed_c10d
    patch.replace(library.TCPStore, "__init__", open_store)
    patch.replace(library.ProcessGroupGloo, "__init__", open_gloo)
    for name in "_store_based_barrier", "monitored_barrier", "broadcast_object_list":
        patch.replace(c10d, name, _do_nothing)
    patch.replace(c10d, "all_gather_object", _own_object)
    for name in _ON_HOST:
        _answer_on_host(patch, c10d, name)


def serve_ddp(patch: Patch, ddp: Any) -> None:
    """These broadcast from C++."""
    patch.replace(ddp.dist, "_broadcast_coalesced", _do_nothing)
    patch.replace(ddp.dist, "_verify_params_across_processes", _do_nothing)
    patch.replace(ddp.dist.Reducer, "_rebuild_buckets", lambda *_: False)


def serve_torch_xla(patch: Patch, _torch_xla: Any) -> None:
    from torch_xla._internal import pjrt, tpu
    from torch_xla.core import xla_model

    from .._repairs import ranks

    def run_first(
        _original: Function, fn: Function, *args: Any, start_method: str = "spawn", **kwargs: Any
    ) -> Any:
        context = pjrt.torch.multiprocessing.get_context(start_method)
        with concurrent.futures.ProcessPoolExecutor(1, context) as pool:
            return pool.submit(
                pjrt._run_thread_per_device,
                0,
                local_world_size=tpu.num_local_processes(),
                fn=functools.partial(fn, *args, **kwargs),
                initializer_fn=pjrt.initialize_multiprocess,
            ).result()

    def gather(_original: Function, value: Any, dim: int = 0, groups: Any = None, **_: Any) -> Any:
        """It would add up the ranks' values, each padded in its own way."""
        return xla_model.all_gather(value, dim, groups, pin_layout=False)

    def is_small(value: Any, *_rest: Any, **_named: Any) -> bool:
        return bool(value.numel() * value.element_size() <= guard.LARGE_BYTES)

    patch.replace(xla_model, "_all_gather_using_all_reduce", gather, only_if=is_small)
    patch.replace(pjrt, "run_multiprocess", run_first)
    patch.replace(xla_model, "collective_broadcast", _do_nothing)
    patch.replace(ranks, "trace_broadcast", _do_nothing)
