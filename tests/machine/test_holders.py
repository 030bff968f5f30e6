"""The `holders` of `slicerun topology --json`."""

import getpass
import json
import sys

import pytest

# A command name with ") " in it must not shift the fields of /proc/PID/stat.
HOLD = """
import os, subprocess, sys
open("/proc/self/comm", "w").write("a) 1 (b")
held = [open(path) for path in sys.argv[2:]]
print(os.getpid(), flush=True)
subprocess.run([sys.argv[1], "topology", "--json"], check=True)
"""


def holders_with(slicerun, kind, *paths):
    command = [sys.executable, "-c", HOLD, slicerun.path, *paths]
    pid, _, text = slicerun("exec", "--virtual", kind, "--", *command).stdout.partition("\n")
    return json.loads(text)["holders"], int(pid), command


@pytest.mark.parametrize(("kind", "node"), [("v3-8", "/dev/accel"), ("v6e-4", "/dev/vfio/")])
def test_each_open_chip_is_listed_once(slicerun, kind, node):
    holders, pid, command = holders_with(slicerun, kind, f"{node}3", f"{node}1", f"{node}3")
    assert all(0 <= holder.pop("age_seconds") < 180 for holder in holders)
    process = {"pid": pid, "user": getpass.getuser(), "command": command}
    assert holders == [{"device": f"{node}{chip}", **process} for chip in (1, 3)]


def test_a_holders_secrets_are_masked(slicerun):
    slicerun.write("--token=hunter2", "")
    holders, _, _ = holders_with(slicerun, "v3-8", "/dev/accel0", "--token=hunter2")
    assert holders[0]["command"][-1] == "--token=***"


def test_other_files_do_not_count(slicerun):
    assert holders_with(slicerun, "v3-8", "/dev/null")[0] == []


def test_a_type_has_no_holders(slicerun):
    assert json.loads(slicerun("topology", "v3-8", "--json").stdout)["holders"] == []
