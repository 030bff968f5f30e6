"""Runs a part of slicerun's Python package in an interpreter that need not have it installed."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from types import ModuleType

# The user's own `import slicerun` may find another version, or none; it stays that way.
_PACKAGE = "_slicerun"
_HERE = os.path.dirname(os.path.realpath(__file__))


def load(module: str) -> ModuleType:
    if _PACKAGE not in sys.modules:
        spec = importlib.util.spec_from_file_location(_PACKAGE, f"{_HERE}/slicerun/__init__.py")
        assert spec and spec.loader
        sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_PACKAGE])
    return importlib.import_module(f"{_PACKAGE}.{module}")


def main() -> None:
    if sys.path and os.path.realpath(sys.path[0]) == _HERE:
        del sys.path[0]
    part, *arguments = sys.argv[1:]
    load(f"_{part}.main").main(arguments)


if __name__ == "__main__":
    main()
