"""Runs a script's leading imports once for all the tasks of a host, if none could tell."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from types import FrameType
from typing import Any

from .._repairs import installer
from .._repairs.patch import Patch
from .forking import Siblings
from .freezing import freeze
from .script import Script

_STANDARD_FOLDER = os.path.dirname(os.__file__)
_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_ACTS_ON_IMPORT = ("antigravity", "this", "__main__", "__hello__", "__phello__")
# These gather many variables. torch_xla keeps only the TPU's version, and fsspec only its own.
_FORGETFUL_READERS = ("build_tpu_env_from_vars", "set_conf_env")


def _folder_of(package: str) -> str | None:
    """Where it would be imported from. It is "" for a part of the interpreter."""
    try:
        spec = importlib.util.find_spec(package)
    except (ImportError, ValueError):
        return None
    if not spec or not spec.origin:
        return None
    if not spec.has_location:
        return ""
    folder = os.path.dirname(spec.origin)
    return os.path.dirname(folder) if spec.submodule_search_locations else folder


def _is_standard(package: str) -> bool:
    folders = ("", _STANDARD_FOLDER, os.path.join(_STANDARD_FOLDER, "lib-dynload"))
    return package not in _ACTS_ON_IMPORT and _folder_of(package) in folders


def _is_installed(package: str) -> bool:
    return os.path.basename(_folder_of(package) or "") in _INSTALL_FOLDERS


def _count_safe_statements(program: Script, safe_packages: set[str]) -> int:
    """Up to the last import of a library; 0 if there is none, and so nothing to gain."""
    count = 0
    for index, packages in enumerate(program.leading_imports()):
        libraries = {package for package in packages if not _is_standard(package)}
        if not libraries <= safe_packages or not all(map(_is_installed, libraries)):
            break
        if libraries:
            count = index + 1
    return count


def _has_site_hook() -> bool:
    """It has run before the script, and may have done anything."""
    hooks = [name for name in ("sitecustomize", "usercustomize") if name in sys.modules]
    return not all(map(_is_standard, hooks))


def _is_passing_read(frame: FrameType | None) -> bool:
    """Libraries also go through all variables, to find those with their own prefix."""
    if frame and frame.f_code.co_name == "__iter__":
        return True
    while frame and frame.f_code.co_name not in (*_FORGETFUL_READERS, "<module>"):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name in _FORGETFUL_READERS


def watch_variables(patch: Patch, module: Any, siblings: Siblings) -> None:
    """Every use of os.environ, to read or to write, begins by encoding the name."""
    encode = module.environ.encodekey

    def watch(name: str) -> Any:
        if name in siblings.differing_names and not _is_passing_read(sys._getframe(1).f_back):
            siblings.give_up(f"an import uses {name}")
        return encode(name)

    patch.set(module.environ, "encodekey", watch)


def _open_files() -> set[tuple[str, str]]:
    files = set()
    for fd in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):  # the listing's own has gone
            files.add((fd, os.readlink(f"/proc/self/fd/{fd}")))
    return files


def _find_doubt(folder: str, old_modules: set[str], old_files: set[tuple[str, str]]) -> str | None:
    for name in sorted(sys.modules.keys() - old_modules):
        if "." not in name and _folder_of(name) == folder:
            return f"an import loaded {name}"
    for _, path in sorted(_open_files() - old_files):
        if path not in ("/dev/null", "/dev/urandom"):
            return f"an import left {path} open"
    return None


def import_and_fork(program: Script, siblings: Siblings) -> None:
    """Returns in each task, with the rest of the prologue still to run."""
    if not siblings.are_waiting or _has_site_hook():
        return
    count = _count_safe_statements(program, siblings.safe_packages)
    if not count:
        return
    before = sys.path[0], set(sys.modules), _open_files()
    installer.enable("forking", siblings)
    try:
        if not installer.enabled["forking"]:
            return
        exec(program.take_from_prologue(count), vars(program.module))
    finally:
        installer.disable("forking")
    if not siblings.are_waiting:
        return
    if doubt := _find_doubt(*before):
        siblings.give_up(doubt)
    else:
        freeze(program.module)
        siblings.fork()
