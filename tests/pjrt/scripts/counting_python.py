"""Stands in for the executor's Python, and adds a line to a file whenever XLA compiles."""

import os
import runpy
import sys

del sys.argv[0]
if sys.argv[0] == "-c":
    os.execv(sys.executable, [sys.executable, *sys.argv])

from jaxlib import _jax  # noqa: E402 (slow, so not for a mere question)

compile_and_load = _jax.Client.compile_and_load


def count(*arguments):
    with open(os.environ["COMPILES"], "a") as log:
        log.write("compiled\n")
    return compile_and_load(*arguments)


_jax.Client.compile_and_load = count
runpy.run_path(sys.argv[0], run_name="__main__")
