"""Has torch_xla load the TPU's plugin through src/cache.

XLA_PERSISTENT_CACHE_PATH would not do. torch_xla 2.9 cannot load what it has saved from a TPU, and
it writes entries in place, with no lock between processes.

This file imports nothing from the package, since the children of xmp.spawn run it by its path.
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any


def _is_wanted() -> bool:
    flags = os.environ.get("XLA_FLAGS", "") + os.environ.get("LIBTPU_INIT_ARGS", "")
    return (
        "XLA_PERSISTENT_CACHE_PATH" not in os.environ
        and "xla_dump_to" not in flags  # only a compile dumps anything
    )


def _stand_in_front(plugin: Any) -> None:
    """torch_xla asks for the path as it opens the TPU, so the script's own settings are known."""
    library_path = plugin.library_path

    def cached_library_path(self: Any) -> str:
        path: str = library_path(self)
        library = os.environ.get("SLICERUN_CACHE_LIBRARY", "")
        if path == library or not Path(library).is_file() or not _is_wanted():
            return path
        os.environ["SLICERUN_CACHED_PLUGIN"] = path
        return library

    plugin.library_path = cached_library_path


class _Initializer:
    """pjrt.initialize_multiprocess, which xmp.spawn pickles for each of its children."""

    def __init__(self, initialize: Callable[..., Any]) -> None:
        self._initialize = initialize

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._initialize(*arguments, **keywords)

    def __reduce__(self) -> tuple[Any, ...]:
        return eval, (f"__import__('runpy').run_path({__file__!r})['install']()", {})


def install() -> _Initializer:
    pjrt: Any = importlib.import_module("torch_xla._internal.pjrt")
    if plugin := getattr(importlib.import_module("torch_xla._internal.tpu"), "TpuPlugin", None):
        _stand_in_front(plugin)
    initializer = pjrt.initialize_multiprocess = _Initializer(pjrt.initialize_multiprocess)
    return initializer
