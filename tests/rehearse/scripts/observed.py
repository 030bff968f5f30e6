"""Lets a rehearsed script see what the rehearsal has recorded of it."""

import json
import os
import re
from pathlib import Path

import numpy as np

FOLDER = Path(os.environ["SLICERUN_REHEARSAL"])


def last_event(kind):
    lines = (FOLDER / "events").read_text().splitlines()
    return next(words for words in map(str.split, reversed(lines)) if words[0] == kind)


def assert_read(value, expected, mark):
    """`value` has just been read from the first device."""
    assert last_event("read")[2] == mark, f"{value} is not marked {mark}"
    np.testing.assert_allclose(np.float64(value), np.float64(expected), rtol=1e-6)


def last_program():
    """The HloModuleProto that was compiled last."""
    return (FOLDER / "programs" / f"{last_event('compile')[1]}.pb").read_bytes()


def last_kernels():
    return [json.loads(config) for config in re.findall(rb'{"kernel".*?}', last_program())]
