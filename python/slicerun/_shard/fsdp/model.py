"""Shards a model with fully_shard, keeping its names and ties, and its ways of being called."""

from __future__ import annotations

import collections
import functools
import weakref
from typing import Any

import torch
from torch import distributed
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import FSDPModule, MixedPrecisionPolicy, fully_shard
from torch.utils.weak import WeakIdKeyDictionary

from . import meetings, shares, state

_successors: Any = WeakIdKeyDictionary()
_calls: Any = weakref.WeakSet()


def successor(weight: Any) -> Any:
    """What has taken the place of a parameter that the script got hold of before `prepare`."""
    return _successors.get(weight, weight)


@functools.lru_cache(maxsize=1)
def _mesh(world: Any) -> Any:
    return init_device_mesh("tpu", (world.size(),))


def _from_first_rank(tensor: Any, device: Any) -> Any:
    """As with DDP, the ranks need not have drawn the same values."""
    moved = tensor.detach().to(device).contiguous()
    distributed.broadcast(moved, 0, group=distributed.group.WORLD)
    return moved


def _average(gradient: Any) -> Any:
    share = gradient / meetings.size()
    distributed.all_reduce(share, group=distributed.group.WORLD)
    return share


def _keep_name(unit: Any) -> None:
    """Libraries look models up by the name of their class, which fully_shard has changed."""
    subclass = type(unit)
    original = subclass.__bases__[-1]
    for name in "__name__", "__qualname__", "__module__":
        setattr(subclass, name, getattr(original, name))


def _places(model: Any) -> dict[Any, list[tuple[Any, str]]]:
    places = collections.defaultdict(list)
    for module in model.modules():
        for name, weight in module.named_parameters(recurse=False, remove_duplicate=False):
            places[weight].append((module, name))
    return places


def _shard_unit(unit: Any, places: Any, device: Any, **options: Any) -> None:
    """Only this unit is ever whole on the device."""
    taken = [weight for weight in unit.parameters() if weight in places]
    for weight in taken:
        moved = torch.nn.Parameter(_from_first_rank(weight, device), weight.requires_grad)
        for module, name in places[weight]:
            setattr(module, name, moved)
        if moved.dim() == 0 and moved.requires_grad:
            moved.register_hook(_average)
    ignored = {weight for weight in unit.parameters() if weight.dim() == 0}  # not to be cut
    fully_shard(unit, mesh=_mesh(distributed.group.WORLD), ignored_params=ignored, **options)
    _keep_name(unit)
    for weight in taken:
        _successors[weight] = getattr(*places.pop(weight)[0])


def _is_untied(unit: Any, places: Any) -> bool:
    """Only a unit that has all the places of a weight can shard it."""
    own = set(unit.modules())
    return all(module in own for weight in unit.parameters() for module, _ in places[weight])


def _is_norm(module: Any) -> bool:
    is_leaf = next(module.children(), None) is None
    return is_leaf and {weight.dim() for weight in module.parameters()} == {1}


def _note_passage(number: int, layer: Any, _inputs: Any) -> None:
    if isinstance(layer, FSDPModule):
        meetings.pass_through(number)


def _shard_weights(model: Any, layers: list[Any], device: Any, releases: bool, dtype: Any) -> None:
    places = _places(model)
    layers = [layer for layer in layers if _is_untied(layer, places)]
    # Left to itself, autocast would keep a whole, narrow copy of each weight for the backward pass.
    policy = MixedPrecisionPolicy(dtype, dtype and torch.float32, cast_forward_inputs=False)
    for number, layer in enumerate(layers):
        for norm in filter(_is_norm, layer.modules() if dtype else ()):  # autocast keeps it wide
            if norm is not layer and _is_untied(norm, places):
                _shard_unit(norm, places, device, reshard_after_forward=False)
        _shard_unit(layer, places, device, reshard_after_forward=releases, mp_policy=policy)
        if dtype:  # even where it is not called through the model's own forward
            layer.forward = torch.autocast(device.type, dtype)(layer.forward)
        layer.register_forward_pre_hook(functools.partial(_note_passage, number))
    _shard_unit(model, places, device, reshard_after_forward=releases)


def _running_statistics(model: Any) -> list[Any]:
    return [
        buffer
        for module in model.modules()
        if getattr(module, "track_running_stats", False)
        for buffer in module.buffers(recurse=False)
    ]


def _move_buffers(model: Any, device: Any) -> None:
    moved = {buffer: _from_first_rank(buffer, device) for buffer in model.buffers()}
    for module in model.modules():
        for name, buffer in list(module.named_buffers(recurse=False, remove_duplicate=False)):
            setattr(module, name, moved[buffer])


class _Calls:
    """FSDP expects every call to begin at the root. PEFT's generate and an encoder's do not."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._units = [module for module in model.modules() if isinstance(module, FSDPModule)]
        self._depth = 0
        self._has_trained = False
        inside = {module for unit in self._units[1:] for module in unit.modules()}
        for module in model.modules():
            if module not in inside:
                module.register_forward_pre_hook(self._enter, prepend=True)
                module.register_forward_hook(self._leave, always_call=True)

    def _enter(self, module: Any, _inputs: Any) -> None:
        self._depth += 1
        is_repeated = torch._C._current_graph_task_id() >= 0  # by a backward pass
        if self._depth > 1 or is_repeated or not isinstance(self._model, FSDPModule):
            return
        meetings.meet(meetings.RUN)
        if self._has_trained:  # as DDP does
            for buffer in _running_statistics(self._model):
                distributed.broadcast(buffer.data, 0, group=distributed.group.WORLD)
        self._has_trained = torch.is_grad_enabled()
        if module is not self._model:
            self._model._get_fsdp_state()._lazy_init()
            self._model.unshard()

    def _leave(self, *_ignored: Any) -> None:
        self._depth -= 1
        if self._depth == 0 and not torch.is_grad_enabled():
            self.reshard()

    def reshard(self) -> None:
        for unit in self._units:
            if isinstance(unit, FSDPModule):
                unit.reshard()


def drop_gathered_weights() -> None:
    """After a forward pass that had no backward pass, a step would leave them out of date."""
    for calls in _calls:
        calls.reshard()


def bring_to_host(model: Any) -> None:
    """Makes an ordinary model of it again, whole and in this rank's host memory."""
    drop_gathered_weights()
    places = _places(model)
    for unit in model.modules():
        if isinstance(unit, FSDPModule):
            unit._get_fsdp_state()._pre_forward_hook_handle.remove()
            unit._get_fsdp_state()._post_forward_hook_handle.remove()
            unit.__class__ = type(unit).__bases__[-1]
        vars(unit).pop("_is_fsdp_managed_module", None)
    for weight, whole in zip(places, shares.fetch(list(places))):
        home = torch.nn.Parameter(whole.detach().cpu(), weight.requires_grad)
        for module, name in places[weight]:
            setattr(module, name, home)
    model.cpu()


def _convert(model: Any, convert: Any, recurse: bool = True) -> Any:
    """Stands in for `_apply`, which is behind to(), cpu() and their kin."""
    probe = torch.zeros((), device=next(model.parameters()).device)
    converted = convert(probe)
    if converted is probe:
        return model
    if converted.device.type == "cpu" and isinstance(model, FSDPModule):
        bring_to_host(model)
    return type(model)._apply(model, convert, recurse)


def shard(model: Any, layers: list[Any], device: Any, releases: bool, dtype: Any) -> None:
    """A layer that `releases` is gathered again for the backward pass. `dtype` is autocast's."""
    weights: list[Any] = []
    shares.release_abandoned()
    shares.offer(model, lambda: weights)
    _move_buffers(model, device)
    _shard_weights(model, layers, device, releases, dtype)
    weights.extend(model.parameters())
    _calls.add(_Calls(model))
    state.keep_whole(model)
    model._apply = functools.partial(_convert, model)
