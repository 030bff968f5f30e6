"""Names what only a GPU can do, and the line of the script that has asked for it."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any, NoReturn

from .._repairs.patch import Function, Patch
from . import sources


def where() -> str:
    """The innermost line of the script's own files."""
    for frame, line in traceback.walk_stack(sys._getframe()):
        if frame.f_globals.get("__name__") in sources.own_modules:
            return f"{os.path.relpath(frame.f_code.co_filename)}:{line}"
    return sys.argv[0]


def _message(what: str) -> str:
    return f"{where()} uses {what}, which --map-cuda cannot map to a TPU"


def refusal(what: str) -> Function:
    def refuse(*_arguments: Any, **_keywords: Any) -> NoReturn:
        raise RuntimeError(_message(what))

    return refuse


def refuse_import(package: str) -> None:
    """As if it were absent, so that a script that can do without it does."""
    if package not in sources.own_modules:
        raise ModuleNotFoundError(_message(package), name=package)


def refuse_cuda(patch: Patch, cuda: Any) -> None:
    """Whatever has not been mapped comes here before it touches the driver."""
    patch.replace(cuda, "_lazy_init", refusal("CUDA itself, or a library that does"))


def refuse_triton(patch: Patch, jit: Any) -> None:
    """Defining a kernel does no harm."""
    patch.require(jit, "KernelInterface")
    patch.set(jit.KernelInterface, "__getitem__", refusal("a Triton kernel"))


def refuse_extensions(patch: Patch, cpp_extension: Any) -> None:
    def build(original: Function, name: str, sources: Any, *rest: Any, **keywords: Any) -> Any:
        files = [sources] if isinstance(sources, str) else sources
        if keywords.get("with_cuda") or any(str(file).endswith(".cu") for file in files):
            raise RuntimeError(_message(f"the CUDA extension {name}"))
        return original(name, sources, *rest, **keywords)

    patch.replace(cpp_extension, "_jit_compile", build)
