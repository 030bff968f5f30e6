"""Usage: FROM TO, where {host} stands for the number of the host."""

import os
import shutil
import sys

shutil.copytree(*(path.format(host=os.environ["GROUP_RANK"]) for path in sys.argv[1:]))
