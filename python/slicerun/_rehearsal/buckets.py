"""Leads writes to buckets into scratch, where the script finds them again. Reads are real."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import shutil
from typing import Any

from .._repairs.patch import Function, Patch
from . import guard

_SCHEMES = {"gcs": "gs", "gcs_grpc": "gs", "s3a": "s3", "abfss": "abfs"}
_REMOTE = {"gs", "s3", "az", "abfs", "adl", "hf", "oss", "oci", "hdfs", "sftp", "ftp", *_SCHEMES}


def _is_remote(path: Any) -> bool:
    scheme, is_address, _ = str(path).partition("://")
    return bool(is_address) and scheme in _REMOTE


def _twin(address: Any) -> str:
    scheme, _, rest = str(address).partition("://")
    inside = os.path.normpath(f"/{_SCHEMES.get(scheme, scheme)}/{rest}")
    return f"{guard.FOLDER}/buckets{inside}"


def _claim(address: Any) -> str:
    guard.spare(str(address))
    os.makedirs(os.path.dirname(_twin(address)), exist_ok=True)
    return _twin(address)


def _copy(source: str, target: str) -> None:
    if os.path.isdir(source):
        shutil.copytree(source, target, dirs_exist_ok=True)
    elif os.path.isfile(source):
        shutil.copy(source, target)


def _remove(address: Any) -> None:
    twin = _claim(address)
    with contextlib.suppress(FileNotFoundError):
        (shutil.rmtree if os.path.isdir(twin) else os.remove)(twin)


class _Overlay:
    """Stands before an fsspec file system or an epath backend, whose methods have these names."""

    WRITERS = ("pipe_file", "touch")
    MAKERS = ("mkdir", "makedirs")
    REMOVERS = ("rm", "rm_file", "rmdir", "rmtree", "remove")
    COPIERS = ("copy", "cp_file", "put", "put_file")
    MOVERS = ("mv", "mv_file", "rename", "replace")
    READERS = ("cat_file", "cat", "exists", "get_file", "info", "isdir", "isfile", "stat")
    LISTERS = ("ls", "listdir")
    NAMES = ("open", *WRITERS, *MAKERS, *REMOVERS, *COPIERS, *MOVERS, *READERS, *LISTERS)

    def __init__(self, local: Any, address_of: Function) -> None:
        self._local = local
        self._address_of = address_of

    def call(self, name: str, original: Function, *arguments: Any, **named: Any) -> Any:
        keys = [key for key in ("path", "path1", "lpath", "dst", "path2", "rpath") if key in named]
        path, *rest = *arguments, *map(named.pop, keys)
        if name in self.REMOVERS:
            for each in path if isinstance(path, list) else [path]:
                _remove(self._address_of(each))
        elif name in self.MAKERS:
            os.makedirs(_claim(self._address_of(path)), exist_ok=True)
        elif name in self.COPIERS + self.MOVERS:
            self._transfer(name, path, rest[0])
        elif name in self.WRITERS or (name == "open" and self._is_for_writing(*rest, **named)):
            return getattr(self._local, name)(_claim(self._address_of(path)), *rest, **named)
        elif isinstance(path, list) or not os.path.exists(_twin(self._address_of(path))):
            return original(path, *rest, **named)
        elif name in self.LISTERS:
            return self._list(name, original, path, *rest, **named)
        else:
            return getattr(self._local, name)(_twin(self._address_of(path)), *rest, **named)
        return None

    @staticmethod
    def _is_for_writing(mode: str = "rb", *_rest: Any, **_named: Any) -> bool:
        return bool(set(mode) & set("wax+"))

    def _transfer(self, name: str, source: Any, target: Any) -> None:
        if isinstance(source, list):
            for index, each in enumerate(source):
                inside = f"{target}/{os.path.basename(each)}"
                self._transfer(name, each, target[index] if isinstance(target, list) else inside)
            return
        origin = os.fspath(source) if name.startswith("put") else _twin(self._address_of(source))
        _copy(origin, _claim(self._address_of(target)))
        if name in self.MOVERS:
            _remove(self._address_of(source))

    def _list(self, name: str, original: Function, path: Any, *rest: Any, **named: Any) -> Any:
        def outward(entry: Any) -> Any:
            if isinstance(entry, dict):
                return {**entry, "name": outward(entry["name"])}
            return re.sub(f"^{re.escape(guard.FOLDER)}/buckets/[^/]*/", "", entry)

        entries = getattr(self._local, name)(_twin(self._address_of(path)), *rest, **named)
        real = []
        with contextlib.suppress(FileNotFoundError):
            real = list(original(path, *rest, **named))
        return real + [entry for entry in map(outward, entries) if entry not in real]


def serve_fsspec(patch: Patch, fsspec: Any) -> None:
    async def skip(*_arguments: Any, **_keywords: Any) -> None:
        pass

    def create(original: Function, cls: Any, /, *arguments: Any, **keywords: Any) -> Any:
        system = original(cls, *arguments, **keywords)
        scheme = system.protocol if isinstance(system.protocol, str) else system.protocol[0]
        if scheme in _REMOTE and not isinstance(system.open, functools.partial):
            overlay = _Overlay(
                fsspec.filesystem("file"), lambda p: f"{scheme}://{system._strip_protocol(p)}"
            )
            for name in filter(functools.partial(hasattr, system), overlay.NAMES):
                setattr(system, name, functools.partial(overlay.call, name, getattr(system, name)))
                is_change = name not in ("open", *overlay.READERS, *overlay.LISTERS)
                if is_change and system.async_impl:
                    setattr(system, f"_{name}", skip)
        return system

    patch.replace(type(fsspec.AbstractFileSystem), "__call__", create)


def serve_epath(patch: Patch, gpath: Any) -> None:
    """With TensorFlow installed, it does not go through fsspec."""
    backends = gpath.backend_lib
    overlay = _Overlay(backends.os_backend, os.fspath)

    def call(
        name: str, original: Function, backend: Any, path: Any, /, *rest: Any, **named: Any
    ) -> Any:
        if name in overlay.COPIERS + overlay.MOVERS:
            target = rest[0] if rest else named["dst"]
            if not _is_remote(target) and name in overlay.COPIERS:
                source = _twin(path) if os.path.exists(_twin(path)) else path
                return original(backend, source, *rest, **named)
            if not _is_remote(path):
                return overlay.call("put", original, path, target)
        elif not _is_remote(path):
            return original(backend, path, *rest, **named)
        return overlay.call(name, functools.partial(original, backend), path, *rest, **named)

    for owner in type(backends.fsspec_backend), type(backends.tf_backend):
        for name in filter(functools.partial(hasattr, owner), overlay.NAMES):
            patch.replace(owner, name, functools.partial(call, name))


def serve_orbax(patch: Patch, orbax: Any) -> None:
    """It reaches a bucket through three libraries, so it is given a folder instead."""

    def write(original: Function, owner: Any, directory: Any, *rest: Any, **named: Any) -> Any:
        place = _claim(directory) if _is_remote(directory) else directory
        return original(owner, place, *rest, **named)

    def read(original: Function, owner: Any, directory: Any, *rest: Any, **named: Any) -> Any:
        is_ours = _is_remote(directory) and os.path.exists(_twin(directory))
        return original(owner, _twin(directory) if is_ours else directory, *rest, **named)

    patch.replace(orbax.CheckpointManager, "__init__", write)
    for owner in orbax.Checkpointer, orbax.AsyncCheckpointer:
        patch.replace(owner, "save", write)
    patch.replace(orbax.Checkpointer, "restore", read)


def _relocate(spec: Any, creates: bool) -> Any:
    """A TensorStore spec, with its bucket replaced where it is written, or has been."""
    address = spec if isinstance(spec, str) else None
    if isinstance(spec, dict) and "bucket" in spec:
        address = f"{spec['driver']}://{spec['bucket']}/{spec.get('path', '')}"
    elif isinstance(spec, dict):
        creates = creates or any(map(spec.get, ("create", "delete_existing")))
        return {key: _relocate(value, creates) for key, value in spec.items()}
    if not address or not _is_remote(address):
        return spec
    address, bar, adapters = address.partition("|")
    if not creates and not os.path.exists(_twin(address)):
        return spec
    return f"file://{_claim(address)}{'/' * address.endswith('/')}{bar}{adapters}"


def serve_tensorstore(patch: Patch, tensorstore: Any) -> None:
    def open_array(original: Function, spec: Any, **named: Any) -> Any:
        plain = spec.to_json() if isinstance(spec, tensorstore.Spec) else spec
        moved = _relocate(plain, any(map(named.get, ("create", "delete_existing", "write"))))
        if moved == plain and re.search(r"'bucket'|\b(gs|s3|gcs_grpc)://", str(plain)):
            named = {**named, "read": True, "write": False}
        return original(spec if moved == plain else moved, **named)

    patch.replace(tensorstore, "open", open_array)


def serve_google_storage(patch: Patch, storage: Any) -> None:
    def skip_blob(_original: Function, blob: Any, /, *_rest: Any, **_named: Any) -> None:
        guard.spare(f"gs://{blob.bucket.name}/{blob.name}")

    def skip_bucket(_original: Function, bucket: Any, /, *_rest: Any, **_named: Any) -> None:
        guard.spare(f"gs://{bucket.name}")

    def open_blob(original: Function, blob: Any, mode: str = "r", *rest: Any, **named: Any) -> Any:
        if "w" in mode:
            return open(_claim(f"gs://{blob.bucket.name}/{blob.name}"), mode)
        return original(blob, mode, *rest, **named)

    for name in "_prep_and_do_upload", "upload_from_file", "compose", "delete":
        patch.replace(storage.Blob, name, skip_blob)
    for name in "copy_blob", "rename_blob", "delete_blob", "delete_blobs", "delete":
        patch.replace(storage.Bucket, name, skip_bucket)
    patch.replace(storage.Blob, "open", open_blob)
