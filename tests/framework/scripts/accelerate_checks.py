"""Runs Accelerate's test script without the named check."""

import sys

from accelerate.test_utils.scripts import test_script

assert hasattr(test_script, sys.argv[1])
setattr(test_script, sys.argv[1], lambda: None)
test_script.main()
