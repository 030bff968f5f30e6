"""What the tests of the virtual TPU share."""

import json
import re
from pathlib import Path

SCRIPTS = Path(__file__).parent / "scripts"
ORDINARY = Path(__file__).parent / "ordinary"


def results(run):
    """The JSON that the workers printed after the word RESULT."""
    return [json.loads(text) for text in re.findall(r"RESULT (.*)", run.stdout)]
