"""--virtual-disks own: what one host writes, the others do not see, and the user can find."""

import re
import sys
from pathlib import Path

import pytest

from processes import by_label

OWN = "--virtual", "v4-16", "--virtual-disks", "own"

# Worker 0 saves, and both then look. The argument is a folder that they share.
CHECKPOINTS = """
import os, sys, tempfile, time
from pathlib import Path
folders = Path(), Path.home(), Path(tempfile.gettempdir()), Path(sys.argv[1])
if os.environ["TPU_WORKER_ID"] == "0":
    for folder in folders:
        (folder / "checkpoint").write_text("weights")
while not (folders[-1] / "checkpoint").exists():
    time.sleep(0.01)
print(*((folder / "checkpoint").exists() for folder in folders))
"""


@pytest.fixture(autouse=True)
def project(slicerun):
    slicerun.env["HOME"] = slicerun.env["TMPDIR"] = str(slicerun.folder)
    slicerun.folder /= "project"
    slicerun.write("train.py", CHECKPOINTS)


def disks_of(run):
    return Path(re.search(r"copy of this folder .*, in (.*)", run.stderr)[1])


def test_a_checkpoint_on_a_local_path_stays_on_its_host(slicerun, tmp_path):
    slicerun.write(".gitignore", "env\n")
    (slicerun.folder / "env").symlink_to(sys.prefix)
    flags = "--process-model", "host", "--python", "env/bin/python"
    run = slicerun("launch", *OWN, *flags, "train.py", tmp_path)
    assert by_label(run.stdout) == {"w0": ["True True True True"], "w1": ["False False False True"]}
    disks = disks_of(run)
    assert {str(path.relative_to(disks)) for path in disks.rglob("checkpoint")} == {
        "worker-0/home/project/checkpoint",
        "worker-0/home/checkpoint",
        "worker-0/tmp/checkpoint",
    }
    assert not (slicerun.folder / "checkpoint").exists()


def test_by_default_the_hosts_share_everything(slicerun, tmp_path):
    run = slicerun("launch", *OWN[:2], "--process-model", "host", "train.py", tmp_path)
    assert run.stdout.count("True True True True") == 2


def test_the_copy_has_what_sync_would_send_and_never_other_copies(slicerun):
    slicerun.env["XDG_STATE_HOME"] = str(slicerun.folder / "state")
    slicerun.write(".gitignore", "data\njobs*\n")
    slicerun.write("data/large", "")
    slicerun.write("bin/list", "#!/bin/sh\nfind . ! -type d | LC_ALL=C sort\n").chmod(0o755)
    (slicerun.folder / "list").symlink_to("bin/list")
    for _ in range(2):
        run = slicerun("exec", *OWN, "--no-fold", "--", "./list")
        files = ["./.gitignore", "./bin/list", "./list", "./train.py"]
        assert by_label(run.stdout) == {"w0": files, "w1": files}


def test_disks_last_through_a_restart(slicerun):
    script = "echo >>attempts; [ $(wc -l <attempts) = 2 ]"
    flags = "--workers", 1, "--process-model", "host", "--max_restarts", 1
    run = slicerun("launch", *OWN, *flags, "--no_python", "sh", "-c", script)
    assert (disks_of(run) / "worker-1/home/project/attempts").read_text() == "\n\n"


def test_old_disks_go_but_not_those_in_use(slicerun):
    running = slicerun.start("exec", *OWN, "--no-fold", "--", "sh", "-c", "pwd; sleep 900")
    in_use = Path(running.stdout.readline().split(" ", 1)[1].strip())
    parent = in_use.parents[3]
    for number in range(15):
        (parent / f"pod-{number}").mkdir()
    slicerun("exec", *OWN, "--", "true")
    assert (in_use / "train.py").exists()
    assert len(list(parent.iterdir())) == 12
    running.terminate()
    running.wait()


def test_what_cannot_work_is_refused(slicerun, tmp_path):
    def refusal(*flags, **options):
        return slicerun("exec", *flags, "--", "true", status=2, **options).stderr

    assert "--virtual-disks needs --virtual" in refusal(*OWN[2:])
    assert "own and --workdir exclude each other" in refusal(*OWN, "--workdir", ".")
    assert "refuses to copy all of the home folder" in refusal(*OWN, cwd=tmp_path)
    assert "refuses to copy all of the home folder" in refusal(*OWN, cwd="/")
