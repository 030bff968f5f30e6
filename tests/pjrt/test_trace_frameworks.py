"""The tracer between real frameworks and the virtual TPU."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def advice(run):
    return sorted(re.findall(r"advice: (ranks? \S+): ([a-z ]+\d*)", run.stderr))


def test_jax_on_a_pod(slicerun):
    run = slicerun(
        "launch", "--virtual", "v4-32", "--trace-file", "t.json", SCRIPTS / "trace_jax.py"
    )
    assert advice(run) == [
        ("rank 1", "every step waits for the device"),
        ("rank 2", "still compiling at step 12"),
    ]
    assert re.search(r"\n +0,3 +20 ", run.stderr)

    events = json.loads((slicerun.folder / "t.json").read_text())["traceEvents"]
    names = [e["args"]["name"] for e in events if e["name"] == "process_name"]
    assert sorted(name.split(" on ")[0] for name in names) == [f"rank {n}" for n in range(4)]
    assert {"compile", "wait", "program 1", "HBM"} <= {e["name"] for e in events}
    # No host's client opens before every host has begun to open its own.
    opens = {e["pid"]: e for e in events if e["name"] == "open"}.values()
    assert max(e["ts"] for e in opens) < min(e["ts"] + e["dur"] for e in opens) + 100_000


def test_torch_xla_with_two_ranks_in_each_process(slicerun):
    script = SCRIPTS / "trace_torch.py"
    flags = "--chips", "0,1", "--trace", "--no-compile-cache"  # a loaded program is no compile
    run = slicerun("launch", "--virtual", "v3-8", *flags, script, 3, 0)
    assert advice(run) == [
        ("rank 0", "still compiling at step 12"),
        ("rank 3", "every step waits for the device"),
    ]
    assert re.search(r"\n +1-2 +20 ", run.stderr)
