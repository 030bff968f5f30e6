"""Stands in for the executor's Python, and adds a line to a file whenever XLA compiles."""

import os
import runpy
import sys

del sys.argv[0]
if sys.argv[-1] != "check":
    from jaxlib import _jax

    compile_and_load = _jax.Client.compile_and_load

    def count(*arguments):
        with open(os.environ["COMPILES"], "a") as log:
            log.write("compiled\n")
        return compile_and_load(*arguments)

    _jax.Client.compile_and_load = count
runpy.run_path(sys.argv[0], run_name="__main__")
