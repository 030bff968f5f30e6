"""A user's earlier results, and what a rehearsal must say about a script."""

import json
import os
import re
from pathlib import Path

SCRIPTS = Path(__file__).with_name("scripts")
OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}


def snapshot(*folders):
    def describe(path):
        info = path.lstat()
        contents = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
        return info.st_mode, info.st_mtime_ns, contents

    return {path: describe(path) for folder in folders for path in [folder, *folder.rglob("*")]}


def rehearse(slicerun, folders, *words, env=None):
    """Returns the report and the script's output, having checked that the folders are as before."""
    before = snapshot(*folders)
    run = slicerun("rehearse", "--json", *words, env={**OFFLINE, **(env or {})})
    assert snapshot(*folders) == before
    return json.loads(run.stdout), run.stderr


def check_control_flow(report, script):
    lines = enumerate(script.read_text().splitlines(), start=1)
    expected = {f"{script.name}:{number}" for number, line in lines if line.endswith("# depends")}
    assert set(re.findall(r"Control flow at \S*?([\w.]+:\d+)", str(report["notes"]))) == expected


def check_ranks(slicerun, script, *flags):
    """Two weights of 512 MiB, which are made as float32 by each of the host's four processes."""
    slicerun.write("out/model.pt", "old")
    words = "--accelerator-type", "v5e-16", *flags, SCRIPTS / script
    report, output = rehearse(slicerun, [slicerun.folder / "out"], *words)
    assert report["host_bytes"] >= 4 * 2**31
    assert max(map(int, re.findall(r"GROWTH (\d+)", output))) < 2**29
    assert "unchanged: out/best.pt, out/model.pt." in str(report["notes"])
    check_control_flow(report, SCRIPTS / "torch_ranks.py")
    return report
