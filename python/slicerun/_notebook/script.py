"""Writes the script that `slicerun launch` reads and runs in place of the cells."""

from __future__ import annotations

import importlib.util
import sys

from .executable import PACKAGE_PARENT, answer_to

_TEMPLATE = """\
import sys
sys.path[:] = {path!a}
{imports}
if __name__ == "__main__":
    from slicerun._notebook import task
    task.run({call!r}, {replies!r}, globals())
"""


def choose_framework(referred_to: set[str]) -> str | None:
    imported = [name for name in list(sys.modules) if name.isidentifier()]
    installed = filter(_is_installed, ("torch_xla", "torch_tpu", "jax"))
    lists = map(",".join, (referred_to, imported, installed))
    return answer_to("ask", "framework", *lists) or None


def _is_installed(package: str) -> bool:
    return package in sys.modules or importlib.util.find_spec(package) is not None


def write(framework: str | None, call_path: str, replies_path: str) -> bytes:
    """`launch` chooses the process model by the import."""
    return _TEMPLATE.format(
        path=[*map(str, sys.path), str(PACKAGE_PARENT)],
        imports=f"import {framework}" if framework else "",
        call=call_path,
        replies=replies_path,
    ).encode()
