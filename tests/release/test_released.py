"""All that the last release offered still holds. Its own code wrote what is in released/."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from surface import PARTS, PREFIX, RELEASED
from virtual_support import results

SCRIPTS = Path(__file__).parent / "scripts"


@pytest.mark.parametrize("part", PARTS, ids=lambda part: part.__name__)
def test_nothing_is_removed(slicerun, part):
    released = json.loads((RELEASED / "surface.json").read_text())[part.__name__]
    present = part(slicerun)
    assert released
    assert not [
        f"{group}: {name}"
        for group, names in released.items()
        for name in names.split()
        if name not in present.get(group, ())
    ]


def test_the_flags_of_other_launchers_are_still_known(slicerun):
    """Completion leaves these out. With no script, nothing starts."""

    def is_unknown(flag):
        return "unknown flag" in slicerun("launch", flag, status=2).stderr

    assert is_unknown("--no-such-flag")
    assert not list(filter(is_unknown, (RELEASED / "foreign_flags.txt").read_text().split()))


def test_a_job_record_opens(slicerun):
    state = slicerun.folder / ".state/slicerun"
    (record,) = shutil.copytree(RELEASED / "jobs", state / "jobs").iterdir()
    for folder in state, record.parent, record:
        folder.chmod(0o700)  # git does not keep this
    written = json.loads((record / "job.json").read_text())

    (job,) = json.loads(slicerun("jobs", "--all", "--json").stdout)["jobs"]
    assert job["state"] == "failed"
    for key in "id", "command", "target", "started", "ended", "exit_status", "outcome":
        assert job[key] == written[key]
    lines = slicerun("logs", record.name).stdout.splitlines()
    assert lines == [f"[w{rank // 4}.{rank % 4}] hello {rank}" for rank in range(8)]


def test_a_c_checkpoint_resumes(slicerun):
    program = slicerun.folder / "resumes"
    flags = "-fsanitize=address,undefined", f"-I{PREFIX}/include", f"-L{PREFIX}/lib"
    libraries = "-lslicerun", f"-Wl,-rpath,{PREFIX}/lib"
    subprocess.run(["cc", *flags, SCRIPTS / "resumes.c", *libraries, "-o", program], check=True)
    checkpoint = shutil.copy(RELEASED / "checkpoint.safetensors", slicerun.folder)

    launch = "launch", "--virtual", "v4-8", "--process-model", "host", "--no_python"
    (reached,) = results(slicerun(*launch, program, "load", checkpoint))
    # What the release printed after it had saved: updates, samples and two weights.
    assert reached == pytest.approx([6, 48, 3.924685, 0.962511], abs=1e-4)
