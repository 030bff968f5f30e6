"""Opens the TPU from several processes at once, each with the variables in one JSON argument.

Prints what each got. All keep their chips until the last has an outcome.
"""

import json
import os
import subprocess
import sys

OPEN = """
import json, sys
import jax
try:
    outcome = f"{jax.local_device_count('tpu')} of {jax.device_count('tpu')} devices"
except RuntimeError as error:
    outcome = str(error)
print(json.dumps(outcome), flush=True)
sys.stdin.read()
"""

processes = [
    subprocess.Popen(
        [sys.executable, "-c", OPEN],
        env={**os.environ, **json.loads(variables)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    for variables in sys.argv[1:]
]
print("RESULT", json.dumps([json.loads(process.stdout.readline()) for process in processes]))
for process in processes:
    process.communicate()
