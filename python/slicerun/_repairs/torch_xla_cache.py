"""Has torch_xla load the TPU's plugin through src/pjrt/cache.

XLA_PERSISTENT_CACHE_PATH would not do. torch_xla 2.9 cannot load what it has saved from a TPU, and
it writes entries in place, with no lock between processes.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

from .patch import Function, Patch


def _is_wanted() -> bool:
    flags = os.environ.get("XLA_FLAGS", "") + os.environ.get("LIBTPU_INIT_ARGS", "")
    return (
        "XLA_PERSISTENT_CACHE_PATH" not in os.environ
        and "xla_dump_to" not in flags  # only a compile dumps anything
    )


def _can_load(library: str) -> bool:
    """torch_xla would fail for want of a plugin."""
    import ctypes

    try:
        ctypes.CDLL(library)
    except OSError as error:
        sys.stderr.write(f"slicerun: warning: this process has no compilation cache: {error}\n")
        return False
    return True


def _library_path(original: Function, plugin: Any) -> str:
    """torch_xla asks for the path as it opens the TPU, so the script's own settings are known."""
    path: str = original(plugin)
    library = os.environ.get("SLICERUN_CACHE_LIBRARY", "")
    if path == library or not Path(library).is_file() or not _is_wanted():
        return path
    if not _can_load(library):
        return path
    os.environ["SLICERUN_CACHED_PLUGIN"] = path
    return library


def install(patch: Patch, tpu: Any) -> None:
    if "SLICERUN_COMPILE_CACHE" in os.environ:
        patch.replace(tpu.TpuPlugin, "library_path", _library_path)
