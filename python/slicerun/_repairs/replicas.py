"""Keeps a prepared model the same on every rank, as DistributedDataParallel does elsewhere.

The model is not wrapped and gets no hook, so that it can be saved whole and loaded anywhere.
"""

from __future__ import annotations

import contextlib
import functools
import os
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import torch

from .patch import Function, Patch

_PARALLEL_WRAPPERS = ("XlaFullyShardedDataParallel", "DistributedDataParallel")


class _Replica:
    """It is also the model's `no_sync`, which in a copy of the model does nothing."""

    def __init__(self, options: Any) -> None:
        self.has_unused = getattr(options, "find_unused_parameters", False)
        self.shares_buffers = getattr(options, "broadcast_buffers", True) is not False
        self.is_deferring = False
        self._seen: list[tuple[Any, int]] = []

    @contextlib.contextmanager
    def __call__(self) -> Iterator[None]:
        before, self.is_deferring = self.is_deferring, True
        try:
            yield
        finally:
            self.is_deferring = before

    def __reduce__(self) -> Any:
        return functools.partial, (contextlib.nullcontext,)

    def remember(self, gradients: list[Any]) -> None:
        self._seen = [(weakref.ref(gradient), gradient._version) for gradient in gradients]

    def has_news(self, gradients: list[Any]) -> bool:
        """A backward pass through another model leaves this one's gradients as they were."""
        seen = {(id(gradient()), version) for gradient, version in self._seen}
        return any((id(gradient), gradient._version) not in seen for gradient in gradients)


class _Rank(threading.local):
    def __init__(self) -> None:
        self.replicas: weakref.WeakKeyDictionary[Any, _Replica] = weakref.WeakKeyDictionary()


_rank = _Rank()


def _on_device(tensors: Any) -> list[Any]:
    return [tensor for tensor in tensors if tensor is not None and tensor.device.type == "xla"]


def _is_data_parallel(accelerator: Any, model: Any, evaluation_mode: bool) -> bool:
    if accelerator.distributed_type != "XLA" or evaluation_mode:
        return False
    from torch_xla import runtime

    return (
        not runtime.is_spmd()
        and os.environ.get("ACCELERATE_USE_FSDP", "").lower() != "true"
        and not any(type(module).__name__ in _PARALLEL_WRAPPERS for module in model.modules())
        and any(parameter.requires_grad for parameter in _on_device(model.parameters()))
    )


def _after_prepare(patch: Patch, accelerator_module: Any, action: Function) -> None:
    def prepare_model(
        original: Function,
        accelerator: Any,
        model: Any,
        device_placement: Any = None,
        evaluation_mode: bool = False,
    ) -> Any:
        prepared = original(accelerator, model, device_placement, evaluation_mode)
        if _is_data_parallel(accelerator, model, evaluation_mode):
            action(accelerator, model)
        return prepared

    patch.replace(accelerator_module.Accelerator, "prepare_model", prepare_model, reports=False)


def share_weights(patch: Patch, module: Any) -> None:
    def share(_accelerator: Any, model: Any) -> None:
        from . import ranks

        if ranks.count() > 1:
            patch.report()
            ranks.broadcast(_on_device([*model.parameters(), *model.buffers()]))

    _after_prepare(patch, module, share)


def _saved_buffers(model: Any) -> list[Any]:
    return _on_device(
        buffer
        for module in model.modules()
        for name, buffer in module._buffers.items()
        if name not in module._non_persistent_buffers_set
    )


def _average(replica: _Replica, model: Any, parameters: list[Any]) -> None:
    from torch_xla.core import xla_model

    from . import ranks

    unused = [p for p in parameters if p.grad is None] if replica.has_unused else []
    uses = []
    if replica.has_unused:
        uses = [torch.tensor([float(p.grad is not None) for p in parameters])]
        uses = [uses[0].to(parameters[0].device)]
    for parameter in unused:
        parameter.grad = torch.zeros_like(parameter)
    gradients = _on_device(parameter.grad for parameter in parameters)
    with torch.no_grad():
        xla_model.all_reduce(xla_model.REDUCE_SUM, gradients + uses, scale=1 / ranks.count())
    if replica.shares_buffers:
        ranks.trace_broadcast(_saved_buffers(model))
    if unused:  # an optimizer must pass over what no rank has used, so this rank has to wait
        ranks.end_program()
        for parameter, share in zip(parameters, uses[0].cpu().tolist()):
            if not share:
                parameter.grad = None


def _finish_backward() -> None:
    from . import ranks

    for model, replica in list(_rank.replicas.items()):
        if replica.is_deferring or ranks.count() == 1:
            continue
        parameters = [p for p in _on_device(model.parameters()) if p.requires_grad]
        if replica.has_news(_on_device(p.grad for p in parameters)):
            _average(replica, model, parameters)
            replica.remember(_on_device(p.grad for p in parameters))
    ranks.end_program()


def _has_replicas(*_arguments: Any, **_keywords: Any) -> bool:
    return bool(_rank.replicas)


def _backward(original: Function, *arguments: Any, **keywords: Any) -> None:
    original(*arguments, **keywords)
    if torch._C._current_graph_task_id() == -1:  # checkpointing runs one pass inside another
        _finish_backward()


def _other_gradients(original: Function, optimizer: Any) -> Any:
    """What Accelerate and xm.optimizer_step are still to average."""
    ours = {id(parameter) for model in _rank.replicas for parameter in model.parameters()}
    parameters = [p for group in optimizer.param_groups for p in group["params"]]
    return [p.grad.data for p in parameters if id(p) not in ours and p.grad is not None]


def _reduce_nothing(_original: Function, reduce_type: str, inputs: Any, *_: Any, **__: Any) -> Any:
    return inputs


def _is_empty(reduce_type: str, inputs: Any, *_rest: Any, **_named: Any) -> bool:
    return isinstance(inputs, list) and not inputs


def average_gradients(patch: Patch, module: Any) -> None:
    if not hasattr(module, "xm"):  # the script has turned torch_xla off
        return

    def enrol(accelerator: Any, model: Any) -> None:
        replica = _rank.replicas.setdefault(model, _Replica(accelerator.ddp_handler))
        if not hasattr(model, "no_sync"):
            model.no_sync = replica

    _after_prepare(patch, module, enrol)
    patch.replace(torch.autograd, "backward", _backward, only_if=_has_replicas)
    patch.replace(module.xm, "_fetch_gradients", _other_gradients, only_if=_has_replicas)
    patch.replace(module.xm, "all_reduce", _reduce_nothing, only_if=_is_empty)
