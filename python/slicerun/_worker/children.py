"""Sets up a worker that starts processes of its own, and each of those.

This file imports nothing from the package, since the children of xmp.spawn run it by its path.
"""

from __future__ import annotations

import io
import multiprocessing
import os
import runpy
import sys
from typing import Any


def write_whole_lines() -> None:
    """Unbuffered, print writes each argument apart, and those that share a pipe tear its lines."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, write_through=False)


def set_up_child() -> None:
    write_whole_lines()
    here = os.path.dirname(__file__)
    after_import = runpy.run_path(os.path.join(here, "imports.py"))["after_import"]
    runpy.run_path(os.path.join(here, "host_facts.py"))["correct"](after_import)
    stacks = runpy.run_path(os.path.join(here, "stacks.py"))
    stacks["prepare"]()
    stacks["follow_spawn"]()


class _Heirloom:
    """Sets up whichever process unpickles it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return exec, (f"import runpy; runpy.run_path({__file__!r})['set_up_child']()", {})


def expect_children() -> None:
    """Each new multiprocessing.Process takes a copy of this dictionary with it."""
    multiprocessing.current_process()._config["slicerun"] = _Heirloom()  # type: ignore[attr-defined]
