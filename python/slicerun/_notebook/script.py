"""Writes the script that `slicerun launch` reads and runs in place of the cells."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Container

from .executable import PACKAGE_PARENT

# In order: JAX code borrows torch's data loader, and torch_xla code borrows JAX's kernels.
_EVIDENCE = (
    ("torch_tpu", ("torch_tpu",)),
    ("torch", ("torch_xla", "accelerate")),
    ("jax", ("jax", "jaxlib", "flax", "optax", "equinox", "haiku", "orbax", "torchax")),
    ("torch", ("torch", "transformers", "diffusers", "timm", "trl")),
)

_TEMPLATE = """\
import sys
sys.path[:] = {path!a}
{imports}
if __name__ == "__main__":
    from slicerun._notebook import task
    task.run({call!r}, {replies!r}, globals())
"""


def _framework_among(packages: Container[str]) -> str | None:
    return next((name for name, signs in _EVIDENCE if any(s in packages for s in signs)), None)


def choose_framework(referred_to: set[str]) -> str | None:
    installed = {name for name in ("torch_xla", "jax") if _is_installed(name)}
    return (
        _framework_among(referred_to)
        or _framework_among(sys.modules)
        or _framework_among(installed)
    )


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
