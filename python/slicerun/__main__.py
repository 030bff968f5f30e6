"""`python -m slicerun`: the command, with this interpreter as the job's default."""

import os
import sys

from ._notebook import executable
from ._notebook.errors import LaunchError

if __name__ == "__main__":
    try:
        command = executable.find()
    except LaunchError as error:
        sys.exit(f"slicerun: {error}")
    environment = {**os.environ, "SLICERUN_CALLER_PYTHON": sys.executable}
    os.execve(command, [command, *sys.argv[1:]], environment)
