"""A rehearsal changes nothing of the user's, though the script believes that it has."""

import pytest

from conftest import ROOT
from cpu_reference import run_on_cpu
from outputs import SCRIPTS, check_control_flow, rehearse

pytestmark = pytest.mark.frameworks

FILES = "weights.npy state.pkl log kept step-0/inner/model step-1/inner/model step-2/model"


def test_every_way_of_writing_is_kept_from_the_outputs(slicerun, tmp_path_factory):
    home, elsewhere = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("elsewhere")
    folders = [slicerun.folder / "out", home / "out", elsewhere, slicerun.folder / "bucket/runs"]
    for folder in folders:
        for name in FILES.split():
            slicerun.write(folder / name, "old")
        (folder / "latest").symlink_to("step-2")
    slicerun.write("gsutil", "#!/bin/sh\necho ran\n").chmod(0o755)
    script, cache = SCRIPTS / "jax_saving.py", slicerun.folder / "hub"
    env = {"HOME": str(home), "HF_HUB_CACHE": str(cache)}
    words = "--accelerator-type", "v5e-4", script, "out", "~/out", elsewhere
    report, _ = rehearse(slicerun, folders, *words, env=env)

    written, removed, remote = (
        next(note for note in report["notes"] if note.startswith(start))
        for start in ("Writes went to scratch", "The real job would remove", "Nothing was uploaded")
    )
    assert f"{elsewhere}/log" in written
    assert f"{elsewhere}/step-0" in removed
    for address in "gs://runs", "gs://copies/out", "hf://someone/model":
        assert address in remote
    assert (cache / "download").read_text() == "kept"
    check_control_flow(report, script)


def test_orbax_resumes_and_cleans_up_in_scratch(slicerun):
    python, script = ROOT / ".venv-maxtext/bin/python", SCRIPTS / "orbax_saving.py"
    out = slicerun.folder / "out"
    run_on_cpu(slicerun, python, script, str(out), "1")
    words = "--accelerator-type", "v5e-1", "--python", python, script, out, 9, "gs://runs/copy"
    report, output = rehearse(slicerun, [out], *words)
    assert output.count("KEPT [2]") == output.count("KEPT [3]") == 2
    for part in "which were kept: out/1.", "gs://runs/copy", "of a checkpoint were not read":
        assert part in " ".join(report["notes"])
