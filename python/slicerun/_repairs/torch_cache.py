"""Has either of torch's backends load the TPU's plugin through src/pjrt/cache.

Their own caches would not do. torch_xla 2.9 cannot load what it has saved from a TPU, and it writes
entries in place, with no lock between processes. TorchTPU's fills /dev/shm without bound.
"""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path
from typing import Any

from .._task.imports import after_import
from .patch import Function, Patch

_OWN_CACHES = ("XLA_PERSISTENT_CACHE_PATH", "TORCH_TPU_TIER3_COMPILATION_CACHE_ROOT")


def _is_wanted() -> bool:
    flags = os.environ.get("XLA_FLAGS", "") + os.environ.get("LIBTPU_INIT_ARGS", "")
    return (
        not any(name in os.environ for name in _OWN_CACHES)
        and "xla_dump_to" not in flags  # only a compile dumps anything
    )


def _can_load(library: str) -> bool:
    """The backend would fail for want of a plugin."""
    import ctypes

    try:
        ctypes.CDLL(library)
    except OSError as error:
        sys.stderr.write(f"slicerun: warning: this process has no compilation cache: {error}\n")
        return False
    return True


def _through_cache(path: str) -> str:
    library = os.environ.get("SLICERUN_CACHE_LIBRARY", "")
    if path == library or not Path(library).is_file() or not _is_wanted():
        return path
    if not _can_load(library):
        return path
    os.environ["SLICERUN_CACHED_PLUGIN"] = path
    return library


def _library_path(original: Function, plugin: Any) -> str:
    """torch_xla asks for the path as it opens the TPU, so the script's own settings are known."""
    return _through_cache(original(plugin))


def for_torch_xla(patch: Patch, tpu: Any) -> None:
    if "SLICERUN_COMPILE_CACHE" in os.environ:
        patch.replace(tpu.TpuPlugin, "library_path", _library_path)


def for_torch_tpu(_patch: Patch, _env_utils: Any) -> None:
    """TorchTPU imports this module once it has found libtpu, and loads that with its extensions."""
    warnings.filterwarnings("ignore", ".*TIER2_COMPILATION_CACHE .* is an experimental")  # our own
    path = os.environ.get("TPU_LIBRARY_PATH")
    if path and "SLICERUN_COMPILE_CACHE" in os.environ:
        os.environ["TPU_LIBRARY_PATH"] = _through_cache(path)
        os.environ["SLICERUN_CACHE_SHARING"] = "1"  # as in its own cache
        after_import(
            "torch_tpu._internal.device._device_module",
            lambda _: os.environ.update(TPU_LIBRARY_PATH=path),
        )
