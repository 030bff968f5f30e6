"""Saves weights that are on the TPU.

Libraries find tied weights by their addresses, which XLA's tensors do not have. So they get copies
in the host's memory that are tied in the same way.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .patch import Function, Patch


def _is_on_device(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.device.type == "xla"


def _has_device_tensor(state: Any) -> bool:
    return isinstance(state, Mapping) and any(map(_is_on_device, state.values()))


def _identity(tensor: Any) -> tuple[Any, ...]:
    return tensor.untyped_storage()._cdata, tensor.shape, tensor.dtype


def tie_like(originals: Sequence[Any], copies: Sequence[Any]) -> list[Any]:
    """Two parts of one tensor look alike too, so their values decide."""
    firsts: dict[tuple[Any, ...], Any] = {}
    tied = []
    for original, copy in zip(originals, copies):
        first = firsts.setdefault(_identity(original), copy)
        tied.append(first if first is copy or torch.equal(first, copy) else copy)
    return tied


def fetch(state: Any) -> Any:
    from torch_xla.core import xla_model

    fetched = state.copy() if isinstance(state, dict) else dict(state)
    on_device = {name: value.detach() for name, value in state.items() if _is_on_device(value)}
    fetched.update(xla_model._maybe_convert_to_cpu(on_device))
    return fetched


def keep_ties(patch: Patch, torch_xla: Any) -> None:
    def copy_to_host(original: Function, tensors: Sequence[Any]) -> Any:
        tied = tie_like(tensors, original(tensors))
        if len(set(map(id, tied))) < len(tied):
            patch.report()
        return tied

    patch.replace(torch_xla._XLAC, "_xla_get_cpu_tensors", copy_to_host, reports=False)


def _fetch_first(patch: Patch, module: Any, function: str, parameter: str) -> None:
    def has_device_tensor(*arguments: Any, **keywords: Any) -> bool:
        return _has_device_tensor(arguments[0] if arguments else keywords.get(parameter))

    def call(original: Function, *arguments: Any, **keywords: Any) -> Any:
        state = arguments[0] if arguments else keywords.pop(parameter)
        return original(fetch(state), *arguments[1:], **keywords)

    patch.replace(module, function, call, only_if=has_device_tensor)


def serve_safetensors(patch: Patch, module: Any) -> None:
    def find_ties(original: Function, state_dict: Any, **named: Any) -> Any:
        """Only addresses matter here, and memory that is never touched costs nothing."""
        blanks: dict[tuple[Any, ...], Any] = {}
        outline = dict(state_dict)
        for name, tensor in state_dict.items():
            if _is_on_device(tensor):
                blank = torch.empty(tensor.shape, dtype=tensor.dtype)
                outline[name] = blanks.setdefault(_identity(tensor), blank)
        return original(outline, **named)

    def has_device_tensor(state_dict: Any, **_named: Any) -> bool:
        return _has_device_tensor(state_dict)

    _fetch_first(patch, module, "save_file", "tensors")
    _fetch_first(patch, module, "save", "tensors")
    patch.replace(module, "_remove_duplicate_names", find_ties, only_if=has_device_tensor)


def serve_accelerate(patch: Patch, module: Any) -> None:
    def is_state_dict(
        obj: Any, f: Any, save_on_each_node: bool = False, safe_serialization: bool = False
    ) -> bool:
        return safe_serialization and isinstance(obj, OrderedDict) and _has_device_tensor(obj)

    def save(original: Function, obj: Any, *rest: Any, **named: Any) -> None:
        """It drops tied copies from an OrderedDict alone, which torch_xla turns into a dict."""
        original(module.clean_state_dict_for_safetensors(obj), *rest, **named)

    _fetch_first(patch, module, "clean_state_dict_for_safetensors", "state_dict")
    patch.replace(module, "save", save, only_if=is_state_dict)
