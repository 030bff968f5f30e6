"""The glue replaces functions of other libraries, so it checks that it knows their releases."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from importlib import metadata
from typing import Any

from .._worker import status

# The oldest release that has all that we use, and the newest that the tests ran with.
_KNOWN = {
    "torch_xla": ((2, 5), (2, 9)),
    "accelerate": ((1, 2), (1, 16)),
    "transformers": ((4, 46), (5, 17)),
}


def _dotted(release: tuple[int, ...]) -> str:
    return ".".join(map(str, release))


def check(package: str) -> None:
    try:
        version = metadata.version(package)
    except metadata.PackageNotFoundError:  # a source tree on the path
        return
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    oldest, newest = _KNOWN[package]
    if release < oldest:
        status.refuse(
            f"--shard needs {package} {_dotted(oldest)} or later, and this is {version}",
            f"run `pip install '{package}=={_dotted(newest)}.*'`",
        )
    if release > newest:
        status.send(f"note --shard was tested up to {package} {_dotted(newest)}; this is {version}")


def replace(owner: Any, name: str) -> Callable[[Callable[..., Any]], None]:
    """A decorator. The new function, or a property's getter, is passed the old one first."""
    old = getattr(owner, name, None)
    if old is None:
        module = getattr(owner, "__module__", owner.__name__)
        package = module.partition(".")[0]
        status.refuse(
            f"--shard does not know this release of {package}: it has no {owner.__name__}.{name}",
            f"run `pip install '{package}=={_dotted(_KNOWN[package][1])}.*'`",
        )
    original = old.fget if isinstance(old, property) else old
    assert original

    def install(function: Callable[..., Any]) -> None:
        @functools.wraps(original)
        def new(*arguments: Any, **keywords: Any) -> Any:
            return function(original, *arguments, **keywords)

        setattr(owner, name, old.getter(new) if isinstance(old, property) else new)

    return install
