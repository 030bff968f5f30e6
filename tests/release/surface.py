"""What users' scripts can depend on, as observed from outside. To record a release's:

SLICERUN=ITS/bin/slicerun PYTHONPATH=tests:tests/support python tests/release/surface.py
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from conftest import EXECUTABLE, Slicerun

PREFIX = EXECUTABLE.parent.parent
RELEASED = Path(__file__).parent / "released"
POD = "--virtual v4-16"

JSON_COMMANDS = (
    "topology --accelerator-type v4-32",
    f"topology {POD}",
    f"launch --dry-run {POD} empty.py",
    f"exec --dry-run {POD} -- true",
    f"test --dry-run --native {POD}",
    f"doctor {POD}",
    "env",
    "explain failure.log",
    "estimate-memory 7B --accelerator-type v4-32",
    "jobs",
)
# Their keys are data, which differs between machines.
MAPS = ("env", "environment", "variables", "packages")

ENDINGS = {
    "success": "launch --cpu empty.py",
    "the script's own": "launch --cpu exits.py",
    "a signal": "launch --cpu killed.py",
    "an unknown command": "lanch",
    "an unknown flag": "launch --no-such-flag empty.py",
    "a missing script": "launch --cpu missing.py",
    "an unknown job": "logs no-such-job",
    "a lost host": f"launch {POD} --inject lose:1@0.2s sleeps.py",
    "preemption": f"launch {POD} --inject preempt:1@0.2s sleeps.py",
    "a hang": "launch --cpu --hang-timeout 1 sleeps.py",
}

PYTHON_NAMES = """
import inspect, slicerun, slicerun.pytest_plugin as plugin
print(*slicerun.__all__, *[f"pytest_plugin.{n}" for n in vars(plugin) if n == "virtual_tpu"])
named = {name: getattr(slicerun, name) for name in slicerun.__all__}
virtual = plugin.virtual_tpu.__wrapped__(type("Folders", (), {"mktemp": str}))
named.update({"virtual_tpu": virtual, "slice.call": virtual().call, "slice.run": virtual().run})
for name, function in named.items():
    print(*[f"{name}({parameter})" for parameter in inspect.signature(function).parameters])
"""


def _write_inputs(slicerun):
    slicerun.write("empty.py", "")
    slicerun.write("exits.py", "raise SystemExit(7)")
    slicerun.write("killed.py", "import os; os.kill(os.getpid(), 15)")
    slicerun.write("sleeps.py", "import time; time.sleep(100)")
    slicerun.write(
        "failure.log",
        "RESOURCE_EXHAUSTED: XLA:TPU compile permanent error. Ran out of memory in memory space "
        "hbm. Used 20.00G of 15.48G hbm. Exceeded hbm capacity by 4.52G.\n",
    )


def flags(slicerun):
    """Each command's flags and subcommands, as completion offers them."""
    script = slicerun("help", "--bash").stdout
    case = r"^ +([a-z|-]+)\)\n(?: +takes.*\n)*.* offers='(.*)' flags='(.*)'"
    found = re.findall(case, script, re.MULTILINE)
    return {
        command: f"{offers} {words}".split()
        for names, offers, words in found
        for command in names.split("|")
    }


def _key_paths(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from _key_paths(item, f"{path}[]")
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            if key not in MAPS:
                yield from _key_paths(item, f"{path}.{key}")


def json_keys(slicerun):
    _write_inputs(slicerun)
    slicerun("launch", "--cpu", "empty.py")
    result = {}
    for command in JSON_COMMANDS:
        name, *words = command.split()
        output = slicerun(name, "--json", *words, status=None).stdout
        result[command] = set(_key_paths(json.loads(output)))
    return result


def exit_statuses(slicerun):
    _write_inputs(slicerun)
    return {
        ending: [str(slicerun(*command.split(), status=None).returncode)]
        for ending, command in ENDINGS.items()
    }


def c_names(_):
    command = "nm", "--dynamic", "--defined-only", PREFIX / "lib/libslicerun.so"
    header = (PREFIX / "include/slicerun/slicerun.h").read_text()
    public = r"\b(?:slicerun|SLICERUN)_\w+"
    symbols = set(re.findall(public, subprocess.check_output(command, text=True)))
    return {"symbols": symbols, "types and constants": set(re.findall(public, header)) - symbols}


def python_names(slicerun):
    env = {**slicerun.env, "PYTHONPATH": str(PREFIX / "lib/slicerun/python")}
    names = subprocess.check_output([sys.executable, "-c", PYTHON_NAMES], env=env, text=True)
    return {"slicerun": names.split()}


PARTS = flags, json_keys, exit_statuses, c_names, python_names


def _record(part):
    with tempfile.TemporaryDirectory() as folder:
        found = part(Slicerun(Path(folder)))
    return {group: " ".join(sorted(set(names))) for group, names in found.items()}


if __name__ == "__main__":
    surface = {part.__name__: _record(part) for part in PARTS}
    (RELEASED / "surface.json").write_text(json.dumps(surface, indent=1) + "\n")
