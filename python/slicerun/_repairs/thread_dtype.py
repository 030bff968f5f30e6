"""Keeps the default dtype that a model is loaded under from the other device's thread.

torch has one default for the process. While a thread loads, its choice is therefore only noted, and
applied to each of its results that the default would have decided.
"""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .patch import Function, Patch

_FLOAT_FACTORIES = ("empty", "zeros", "ones", "rand", "randn", "eye", "linspace", "logspace")
_CASTS = ("float", "double", "type")


class _Loading(threading.local):
    is_on = False
    dtype: Any = None


_loading = _Loading()


def _decides_dtype(torch: Any, value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(_decides_dtype(torch, item) for item in value)
    if isinstance(value, torch.Tensor):
        return bool(value.is_floating_point() or value.is_complex())
    return isinstance(value, (torch.dtype, type)) or hasattr(value, "dtype")


@functools.lru_cache(maxsize=None)
def _mode_type(torch: Any) -> Any:
    def call(
        _mode: Any, function: Function, _types: Any, arguments: Any = (), keywords: Any = None
    ) -> Any:
        keywords, name = keywords or {}, getattr(function, "__name__", "")
        if _loading.dtype is None or name in _CASTS:
            return function(*arguments, **keywords)
        if _decides_dtype(torch, [*arguments, *keywords.values()]):
            return function(*arguments, **keywords)
        if name in _FLOAT_FACTORIES:
            return function(*arguments, **{**keywords, "dtype": _loading.dtype})
        result = function(*arguments, **keywords)
        if isinstance(result, torch.Tensor) and result.dtype == torch._C.get_default_dtype():
            return result.detach().to(_loading.dtype).requires_grad_(result.requires_grad)
        return result

    return type("DefaultDtype", (torch.overrides.TorchFunctionMode,), {"__torch_function__": call})


@contextlib.contextmanager
def kept_to_this_thread() -> Iterator[None]:
    if _loading.is_on:
        yield
        return
    torch = sys.modules["torch"]
    _loading.is_on, get_default = True, torch.get_default_dtype
    try:
        with _mode_type(torch)():
            yield
    finally:
        _loading.is_on, _loading.dtype = False, None
        torch.get_default_dtype = get_default  # type: ignore[attr-defined]


def install(patch: Patch, torch: Any) -> None:
    """TorchScript knows only the true get_default_dtype, so it is replaced only meanwhile."""
    get_default = torch.get_default_dtype

    def choose(_original: Function, dtype: Any, /) -> None:
        _loading.dtype = None if dtype == get_default() else dtype
        torch.get_default_dtype = chosen if _loading.dtype else get_default

    def chosen() -> Any:
        return _loading.dtype or get_default()

    patch.replace(torch, "set_default_dtype", choose, only_if=lambda *_: _loading.is_on)
