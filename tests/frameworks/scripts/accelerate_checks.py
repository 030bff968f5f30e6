"""Calls the named checks of Accelerate's test script, and prints how each ended."""

import json
import os
import sys

from accelerate import Accelerator
from accelerate.test_utils.scripts import test_script

outcomes = {}
for call in sys.argv[1:]:
    Accelerator().wait_for_everyone()
    try:
        eval(call, vars(test_script))
    except (AssertionError, NotImplementedError, ValueError) as error:
        outcomes[call] = str(error).partition("\n")[0]
    else:
        outcomes[call] = "passed"
os.write(1, f"\nRESULT {json.dumps(outcomes)}\n".encode())
