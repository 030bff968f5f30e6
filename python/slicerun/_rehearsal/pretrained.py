"""Has Transformers build a pretrained model from its config alone."""

from __future__ import annotations

import re
from typing import Any

import torch

from .._repairs.patch import Function, Patch
from . import guard, hollow


def _find_no_files(_original: Function, *_arguments: Any, **_keywords: Any) -> Any:
    return None, None


def _is_not_gguf(*_arguments: Any, gguf_file: Any = None, **_keywords: Any) -> bool:
    return gguf_file is None


def _choose_dtype(
    original: Function,
    dtype: Any,
    checkpoint_files: Any,
    config: Any,
    sharded_metadata: Any,
    state_dict: Any,
    *rest: Any,
    **named: Any,
) -> Any:
    if not checkpoint_files and state_dict is None:
        state_dict = {"weight": torch.empty(0, dtype=torch.float32)}
        if dtype == "auto" and getattr(config, "dtype", None) is None:
            guard.note("The model's config names no dtype, so its weights were taken as float32.")
    return original(dtype, checkpoint_files, config, sharded_metadata, state_dict, *rest, **named)


def _has_no_weights(
    _model: Any, state_dict: Any, checkpoint_files: Any, *_: Any, **__: Any
) -> bool:
    return state_dict is None and not checkpoint_files


def _blank_like(tensor: Any, dtype: torch.dtype) -> Any:
    if hollow.is_large(tensor):
        return hollow.make(tensor.shape, dtype, is_weight=True)
    return torch.zeros(tensor.shape, dtype=dtype)


def do_without_weights(patch: Patch, module: Any) -> None:
    def load(
        original: Function,
        model: Any,
        state_dict: Any,
        checkpoint_files: Any,
        load_config: Any,
        *rest: Any,
        **named: Any,
    ) -> Any:
        """Transformers goes on to initialize and tie what this leaves."""
        guard.note(f"{type(model).__name__} was built from its config; no weights were read.")
        info, offloaded = original(model, {}, None, load_config, *rest, **named)
        for name, tensor in model.state_dict().items():
            if name not in model.all_tied_weights_keys:
                planned = (d for key, d in load_config.dtype_plan.items() if re.search(key, name))
                blank = _blank_like(tensor, next(planned, tensor.dtype))
                device = module.get_device(load_config.device_map, name, valid_torch_device=True)
                module._load_parameter_into_model(model, name, blank.to(device))
                info.missing_keys.discard(name)
        return info, offloaded

    patch.require(module, "_load_parameter_into_model", "get_device")
    patch.replace(module, "_get_resolved_checkpoint_files", _find_no_files, only_if=_is_not_gguf)
    patch.replace(module, "_get_dtype", _choose_dtype)
    patch.replace(module.PreTrainedModel, "_load_pretrained_model", load, only_if=_has_no_weights)
