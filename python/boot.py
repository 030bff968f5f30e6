"""Runs a part of slicerun's Python package in an interpreter that need not have it installed."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys

# The user's own `import slicerun` may find another version, or none; it stays that way.
_PACKAGE = "_slicerun"


def main() -> None:
    here = os.path.dirname(os.path.realpath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == here:
        del sys.path[0]
    spec = importlib.util.spec_from_file_location(_PACKAGE, f"{here}/slicerun/__init__.py")
    assert spec and spec.loader
    sys.modules[_PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[_PACKAGE])
    if "SLICERUN_COMPILE_CACHE" in os.environ:
        importlib.import_module(f"{_PACKAGE}._cache.hooks").install()
    part, *arguments = sys.argv[1:]
    importlib.import_module(f"{_PACKAGE}._{part}.main").main(arguments)


if __name__ == "__main__":
    main()
