"""Tells the script's own files from libraries, and has them rewritten as they are compiled."""

from __future__ import annotations

import ast
import builtins
import os
import sys
from types import CodeType
from typing import Any

from .._repairs.patch import Function, Patch
from .._task.script import Script
from . import rewriting

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
# They know the TPU, and must not be deceived even when they are run from a checkout.
_LIBRARIES = {"torch", "torch_tpu", "accelerate", "transformers", "peft", "trl", "diffusers"}

own_modules = {"__main__", "__mp_main__"}


def _is_own(module: str, path: str) -> bool:
    package = module.partition(".")[0]
    if package in _LIBRARIES or package == __name__.partition(".")[0]:
        return False
    is_installed = path.startswith(_STANDARD_FOLDER) or _INSTALL_FOLDERS & set(path.split(os.sep))
    return not is_installed or package == os.environ.get("SLICERUN_MAP_CUDA")


def is_library(module: str) -> bool:
    """Python's own are none: what they are given, as in dict(device=0), comes back."""
    standard = getattr(sys, "stdlib_module_names", ())
    return module not in own_modules and module.partition(".")[0] not in standard


def _parse(source: bytes | str, path: str) -> ast.Module:
    return rewriting.rewrite(ast.parse(source, path))


def _compile(source: bytes | str, path: str, mode: str = "exec") -> CodeType:
    code: CodeType = compile(_parse(source, path), path, mode, dont_inherit=True)
    return code


def rewrite_imports(patch: Patch, machinery: Any) -> None:
    """Cached bytecode is neither read nor written, since a launch without the flag shares it."""
    from . import hooks

    def get_code(original: Function, self: Any, fullname: str) -> Any:
        if not _is_own(fullname, self.path):
            return original(self, fullname)
        own_modules.add(fullname)
        return _compile(self.get_data(self.path), self.path)

    for hook in hooks.ALL:
        patch.set(builtins, rewriting.builtin_name(hook.__name__), hook)
    patch.set(Script, "parse", staticmethod(_parse))
    patch.replace(machinery.SourceFileLoader, "get_code", get_code)


def rewrite_run_path(patch: Patch, runpy: Any) -> None:
    """That is how a spawned child loads the script."""
    patch.set(runpy, "compile", _compile)
