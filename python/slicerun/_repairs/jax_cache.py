"""Stands in for JAX's persistent cache while the user has named no folder for it.

JAX_COMPILATION_CACHE_DIR would not do. With it only process 0 writes, so the other hosts of a pod
compile at every launch, and an entry that a kill has cut short is never replaced.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any

from .patch import Function, Patch

_USUAL_MIN_SECONDS = 1.0


class _Entries:
    """JAX's CacheInterface. Any number of processes may share the folder."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder)

    def _file(self, key: str) -> Path:
        """A key starts with a function's name, which may be too long for a file's."""
        return self._path / f"jax-{hashlib.sha256(key.encode()).hexdigest()}"

    def get(self, key: str) -> bytes | None:
        try:
            value = self._file(key).read_bytes()
            os.utime(self._file(key))  # what was used last is removed last
        except OSError:
            return None
        return value

    def put(self, key: str, value: bytes) -> None:
        with contextlib.suppress(OSError):
            fd, draft = tempfile.mkstemp(prefix="draft-", dir=self._path)
            try:
                with open(fd, "wb") as stream:
                    stream.write(value)
                os.replace(draft, self._file(key))
            finally:
                os.unlink(draft)


def _is_ours(config: Any, backend: Any) -> bool:
    flags = os.environ.get("XLA_FLAGS", "") + os.environ.get("LIBTPU_INIT_ARGS", "")
    return (
        backend.platform == "tpu"
        and "SLICERUN_COMPILE_CACHE" in os.environ
        and config.compilation_cache_dir.value is None
        and config.enable_compilation_cache.value
        and "xla_dump_to" not in flags  # only a compile dumps anything
    )


def _min_seconds(config: Any) -> float:
    """JAX skips quick compiles, but a program starts with hundreds of them."""
    seconds = float(config.persistent_cache_min_compile_time_secs.value)
    is_chosen = "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" in os.environ
    return seconds if is_chosen or seconds != _USUAL_MIN_SECONDS else 0.0


def install(patch: Patch, compiler: Any) -> None:
    if "SLICERUN_COMPILE_CACHE" not in os.environ:
        return
    cache, config = compiler.compilation_cache, compiler.config
    patch.require(cache, "put_executable_and_time")
    patch.require(config, "compilation_cache_dir", "enable_compilation_cache")

    def get_cache(original: Function, backend: Any) -> Any:
        theirs = original(backend)
        if theirs is None and _is_ours(config, backend):
            return _Entries(os.environ["SLICERUN_COMPILE_CACHE"])
        return theirs

    def write(
        original: Function,
        cache_key: str,
        compile_time_secs: float,
        module_name: str,
        backend: Any,
        executable: Any,
        *host_callbacks: Any,  # JAX passes them up to 0.10, and cannot save a program that has any
    ) -> None:
        seconds = compile_time_secs
        if not _is_ours(config, backend):
            original(cache_key, seconds, module_name, backend, executable, *host_callbacks)
        elif not any(host_callbacks) and seconds >= _min_seconds(config):
            # A program that cannot be saved can still run, and nobody asked for this cache.
            with contextlib.suppress(Exception):
                cache.put_executable_and_time(
                    cache_key, module_name, executable, backend, int(seconds)
                )

    patch.replace(cache, "_get_cache", get_cache)
    patch.replace(compiler, "_cache_write", write)
