"""Changes how the in-place operations of a step or of clipping are carried out."""

from __future__ import annotations

from typing import Any

import torch
from torch.distributed.tensor import DTensor
from torch.overrides import TorchFunctionMode

from . import shares

_WAITS = 16  # for each list, so that at most this part of it is there twice


def _placed_like(target: Any, value: Any) -> Any:
    """Lets shares and whole state, such as Adafactor's rows and columns, update each other."""
    if not isinstance(value, DTensor):
        return shares.cut_like(target, value)
    if not isinstance(target, DTensor):
        return value.full_tensor()
    is_apart = value.shape == target.shape and value.placements != target.placements
    return value.redistribute(placements=target.placements) if is_apart else value


def _one_by_one(function: Any, arguments: Any, keywords: dict[str, Any]) -> None:
    """TorchTPU would make one program of it, with a new copy of every tensor in the lists."""
    count = len(arguments[0])
    for index in range(count):
        own = (a[index : index + 1] if isinstance(a, (list, tuple)) else a for a in arguments)
        function(*own, **keywords)
        if (index + 1) % -(-count // _WAITS) == 0:
            torch.accelerator.synchronize()


class Updates(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, _types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        name, keywords = getattr(function, "__name__", ""), keywords or {}
        is_in_place = arguments and name.endswith("_") and not name.startswith("__")
        if is_in_place and name.startswith(("_foreach_", "_fused_")):
            _one_by_one(function, arguments, keywords)
            return arguments[0]
        if is_in_place and isinstance(arguments[0], torch.Tensor):
            arguments = [_placed_like(arguments[0], argument) for argument in arguments]
        return function(*arguments, **keywords)
