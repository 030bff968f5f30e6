"""What `slicerun rehearse` refuses, and says of scripts that give it nothing to analyse."""

import json

import pytest

SLICE = "--accelerator-type", "v5p-512"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (SLICE, "no script was given"),
        (("train.py",), "no slice was named"),
        ((*SLICE, "missing.py"), "missing.py"),
        (("--accelerator-type", "v5p-7", "train.py"), "v5p-7"),
        ((*SLICE, "--slices", 65, "train.py"), "over the limit of 4096"),
        ((*SLICE, "--steps", 0, "train.py"), "--steps takes a whole number from 1"),
        ((*SLICE, "--detach", "train.py"), "--detach is for launch"),
        ((*SLICE, "--hosts=a,b", "train.py"), "--hosts is for launch"),
        ((*SLICE, "--virtual", "v4-8", "train.py"), "--virtual is for launch"),
        ((*SLICE, "--cpu", "train.py"), "--cpu is for launch"),
        ((*SLICE, "--num_machines", 2, "train.py"), "--num_machines"),
    ],
)
def test_it_refuses(slicerun, words, message):
    slicerun.write("train.py", "")
    result = slicerun("rehearse", *words, status=2)
    assert message in result.stderr
    assert not result.stdout


@pytest.mark.parametrize(
    ("kind", "slices", "hosts"), [("v5e-1", 1, 1), ("v6e-256", 50, 64), ("tpu7x-18432", 1, 2304)]
)
def test_one_process_stands_for_the_job_and_must_run_a_program(slicerun, kind, slices, hosts):
    slicerun.write("show.py", "import json, os\nprint(json.dumps(dict(os.environ)))")
    flags = "--accelerator-type", kind, "--slices", slices, "--process-model", "host"
    result = slicerun("rehearse", *flags, "--env", "OWN=1", "show.py", status=1)
    (line,) = result.stdout.splitlines()
    variables = json.loads(line[line.index("{") :])
    assert (variables["OWN"], variables["TPU_WORKER_ID"]) == ("1", "0")
    assert len(variables["TPU_WORKER_HOSTNAMES"].split(",")) == hosts
    assert int(variables.get("MEGASCALE_NUM_SLICES", 1)) == slices
    assert "show.py ended without running a program on the TPU" in result.stderr


def test_a_script_that_fails_at_once_has_its_status_and_no_report(slicerun):
    slicerun.write("train.py", "print('starting')\nraise SystemExit(3)")
    result = slicerun("rehearse", *SLICE, "--json", "train.py", status=3)
    assert not result.stdout
    assert "starting" in result.stderr
