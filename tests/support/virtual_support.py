"""What the tests of the virtual TPU share."""

import json
import re


def results(run):
    """The JSON that the workers printed after the word RESULT."""
    return [json.loads(text) for text in re.findall(r"RESULT (.*)", run.stdout)]
