"""Saves and loads PyTorch's checkpoints without the bytes of their large tensors."""

from __future__ import annotations

import json
import os
import zipfile
from typing import Any

import torch
from torch.utils import _pytree

from .._repairs.patch import Function, Patch
from . import guard, hollow

_SIZE_BYTES = 8  # a safetensors file starts with the size of its header


def _pickle_one_element(original: Function, tensor: Any, protocol: int, /) -> Any:
    return original(torch.zeros((), dtype=tensor.dtype).expand(tensor.shape), protocol)


def _has_no_bytes(tensor: Any, _protocol: int) -> bool:
    return hollow.has_no_bytes(tensor)


def _hollow_out(loaded: Any) -> Any:
    """Only what has the shape of a weight: the rest may be data."""

    def replace(tensor: Any) -> Any:
        return (
            hollow.make(tensor.shape, tensor.dtype) if hollow.is_like_a_weight(tensor) else tensor
        )

    if not any(map(hollow.is_like_a_weight, _pytree.tree_leaves(loaded))):
        return loaded
    guard.note("The large tensors of a checkpoint were not read.")
    return _pytree.tree_map(replace, loaded)


def _load(original: Function, f: Any, map_location: Any = None, *rest: Any, **named: Any) -> Any:
    """What is mapped and never looked at is never read."""
    is_path = isinstance(f, (str, os.PathLike))
    if is_path and zipfile.is_zipfile(f) and os.path.getsize(f) > guard.LARGE_BYTES:
        f, named["mmap"] = os.fspath(f), True
    is_device = isinstance(map_location, (str, torch.device))
    if not is_device or torch.device(map_location).type not in ("xla", "tpu"):
        return _hollow_out(original(f, map_location, *rest, **named))
    loaded = original(f, "cpu", *rest, **named)
    if not any(map(hollow.is_like_a_weight, _pytree.tree_leaves(loaded))):
        return original(f, map_location, *rest, **named)
    return _pytree.tree_map_only(torch.Tensor, lambda t: t.to(map_location), _hollow_out(loaded))


def serve_torch(patch: Patch, _torch: Any) -> None:
    patch.replace(torch.Tensor, "__reduce_ex__", _pickle_one_element, only_if=_has_no_bytes)
    patch.replace(torch, "load", _load)


def serve_safetensors(patch: Patch, module: Any) -> None:
    def split(contents: bytes) -> tuple[dict[str, Any], bytes]:
        end = _SIZE_BYTES + int.from_bytes(contents[:_SIZE_BYTES], "little")
        return json.loads(contents[_SIZE_BYTES:end]), contents[end:]

    def save_file(_original: Function, tensors: Any, filename: Any, metadata: Any = None) -> None:
        """The large tensors come last, as a hole in the file."""
        large = {name: each for name, each in tensors.items() if hollow.has_no_bytes(each)}
        outline = {name: torch.empty(0, dtype=each.dtype) for name, each in large.items()}
        header, data = split(module.save({**tensors, **outline}, metadata))
        end = len(data)
        for name, tensor in large.items():
            start, end = end, end + tensor.numel() * tensor.element_size()
            header[name].update(shape=list(tensor.shape), data_offsets=[start, end])
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % _SIZE_BYTES)
        with open(filename, "wb") as file:
            file.write(len(text).to_bytes(_SIZE_BYTES, "little") + text + data)
            file.truncate(_SIZE_BYTES + len(text) + end)

    def load_file(original: Function, *arguments: Any, **keywords: Any) -> Any:
        return _hollow_out(original(*arguments, **keywords))

    patch.replace(module, "save_file", save_file)
    patch.replace(module, "load_file", load_file)


def skip_compilation_cache(patch: Patch, runtime: Any) -> None:
    patch.replace(runtime, "initialize_cache", lambda *_, **__: None)
