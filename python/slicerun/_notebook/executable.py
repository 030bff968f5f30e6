"""Finds the slicerun executable that belongs to this package."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .errors import LaunchError

PACKAGE_PARENT = Path(__file__).resolve().parents[2]


def _candidates() -> Iterator[str]:
    if named := os.environ.get("SLICERUN"):
        yield named
        return
    yield str(PACKAGE_PARENT.parent / "build/bin/slicerun")  # a checkout
    yield str(PACKAGE_PARENT / "bin/slicerun")  # pip install --target
    if PACKAGE_PARENT.match("lib/slicerun/python"):  # cmake --install
        yield str(PACKAGE_PARENT.parents[2] / "bin/slicerun")
    # A kernel's PATH often lacks its own environment.
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        for file in importlib.metadata.files("slicerun") or ():
            if file.match("bin/slicerun"):
                yield os.path.normpath(str(file.locate()))
    yield "slicerun"


def find() -> str:
    for candidate in _candidates():
        if found := shutil.which(candidate):
            return found
    raise LaunchError(
        f"found no slicerun executable as {', '.join(_candidates())}. "
        "Run `pip install .` or `make` in the checkout, or set SLICERUN to its path."
    )


def answer_to(*words: str) -> str:
    """A command that answers and also fails, as `topology` does for no TPU, has answered."""
    answer = subprocess.run(
        [find(), *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if not answer.stdout:
        raise LaunchError(answer.stderr.strip(), answer.returncode)
    return answer.stdout.strip()
