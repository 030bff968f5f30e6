"""Stands in for JAX's persistent cache while the user has named no folder for it.

JAX_COMPILATION_CACHE_DIR would not do. With it only process 0 writes, so the other hosts of a pod
compile at every launch, and an entry that a kill has cut short is never replaced.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from .patch import Function, Patch

_USUAL_MIN_SECONDS = 1.0
_MIN_FREE_BYTES = 1 << 30  # as in the survey, and in src/pjrt/cache
_PIECE_BYTES = 8 << 20
_SEAL = b"slicerun sha256:"


def _seal(value: bytes) -> bytes:
    """JAX's zstd frames have no checksum, and the runtime may crash on a damaged program."""
    return _SEAL + hashlib.sha256(value).digest()


def _unseal(entry: bytes) -> bytes | None:
    value, found, digest = entry.rpartition(_SEAL)
    if not found:
        return entry  # an earlier slicerun's, or cut short, which decompressing reveals
    return value if _seal(value) == found + digest else None


@functools.cache
def _warn_of_full_disk(folder: Path) -> None:
    sys.stderr.write(
        f"slicerun: warning: the disk of {folder} is nearly full, "
        "so compiled programs are not kept\n"
    )


class _Entries:
    """JAX's CacheInterface. Any number of processes may share the folder."""

    def __init__(self, folder: str) -> None:
        self._path = Path(folder)

    def _file(self, key: str) -> Path:
        """A key starts with a function's name, which may be too long for a file's."""
        return self._path / f"jax-{hashlib.sha256(key.encode()).hexdigest()}"

    def get(self, key: str) -> bytes | None:
        try:
            if not self._file(key).is_file():
                return None
            entry = self._file(key).read_bytes()
            os.utime(self._file(key))  # what was used last is removed last
        except OSError:
            return None
        return _unseal(entry)

    def _has_room(self, size: int) -> bool:
        disk = os.statvfs(self._path)  # some file systems do not say
        return disk.f_blocks == 0 or disk.f_bavail * disk.f_frsize >= _MIN_FREE_BYTES + size

    def put(self, key: str, value: bytes) -> None:
        with contextlib.suppress(OSError):
            fd, draft = tempfile.mkstemp(prefix="draft-", dir=self._path)
            try:
                with open(fd, "wb") as stream:
                    # In pieces, since other processes may be writing at the same moment.
                    for start in range(0, len(value), _PIECE_BYTES):
                        if not self._has_room(len(value) - start):
                            _warn_of_full_disk(self._path)
                            return
                        stream.write(value[start : start + _PIECE_BYTES])
                    stream.write(_seal(value))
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

    def read(
        original: Function,
        cache_key: str,
        compile_options: Any,
        backend: Any,
        *rest: Any,
        **named: Any,
    ) -> Any:
        try:
            return original(cache_key, compile_options, backend, *rest, **named)
        except Exception:
            # JAX would warn, or raise if the script has asked for that of its own cache.
            if not _is_ours(config, backend):
                raise
            return None, None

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
    patch.replace(cache, "get_executable_and_time", read, reports=False)
    patch.replace(compiler, "_cache_write", write)
