"""Keeps torch_xla from putting a whole state dictionary on each device as it saves or loads."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch_xla.core import xla_model

from ..._repairs import saving
from ..._repairs.patch import Function, Patch
from ..plan import Plan


def _map(function: Function, data: Any, device_type: str) -> Any:
    """`function` gets a list of all the tensors on such a device."""

    def is_wanted(value: Any) -> bool:
        return type(value) is torch.Tensor and value.device.type == device_type

    return xla_model.ToXlaTensorArena(function, is_wanted).transform(data)


def _copy_to_host(tensors: list[Any]) -> list[Any]:
    return saving.tie_like(tensors, [tensor.cpu() for tensor in tensors])


def _fetch_one_at_a_time(fetch: Callable[..., Any], data: Any, convert: bool = True) -> Any:
    fetch(data, convert=False)  # runs what is pending as one program
    return _map(_copy_to_host, data, "xla") if convert else data


def _send_when_cut(
    send: Callable[..., Any], datas: Any, device: Any, input_sharding: Any = None
) -> Any:
    """Under SPMD, `to` sends nothing until the tensor is marked or used."""
    if input_sharding or type(datas) is torch.Tensor:
        return send(datas, device, input_sharding)
    return _map(lambda tensors: [tensor.to(device) for tensor in tensors], datas, "cpu")


def install(patch: Patch, _torch_xla: Any, _plan: Plan) -> None:
    patch.replace(xla_model, "_maybe_convert_to_cpu", _fetch_one_at_a_time)
    patch.replace(xla_model, "send_cpu_data_to_device", _send_when_cut)
