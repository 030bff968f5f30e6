"""The guard's folder, whose files src/wire/shadow_files.h lists. Any process may add to them."""

from __future__ import annotations

import functools
import os

FOLDER = os.environ["SLICERUN_GUARD"]

LARGE_BYTES = 1 << 20  # TPU_REHEARSED_BYTES: the virtual TPU keeps no bytes for an array above it
UNREAD_BYTES = 8 << 20  # above it, an array is not even fetched, and the host gets zeros


def append(name: str, line: str) -> None:
    with open(os.path.join(FOLDER, name), "a", errors="backslashreplace") as file:
        file.write(line.replace("\n", " ") + "\n")


@functools.lru_cache(maxsize=None)
def note(sentence: str) -> None:
    append("notes", sentence)


def spare(address: str) -> None:
    """Records that something on another machine was left as it is."""
    append("journal", f"u{address}")
