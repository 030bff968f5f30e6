"""Runs scripts in turn, to share their imports: SCRIPT ARGUMENT... [then SCRIPT ARGUMENT...]..."""

import itertools
import os
import runpy
import sys

from accelerate.state import AcceleratorState, GradientState

for is_separator, words in itertools.groupby(sys.argv[1:], "then".__eq__):
    if not is_separator:
        sys.argv = list(words)
        sys.path.insert(0, os.path.dirname(sys.argv[0]))
        AcceleratorState._reset_state()
        GradientState._reset_state()
        runpy.run_path(sys.argv[0], run_name="__main__")
