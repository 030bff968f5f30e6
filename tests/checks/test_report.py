"""`slicerun test --report`. test_checks.py runs it with the real frameworks."""

import json
import signal
import sys

import pytest

from processes import wait_until

VIRTUAL = "--virtual", "v5e-1"


@pytest.fixture(autouse=True)
def _compiler(slicerun):
    slicerun.env["SLICERUN_VIRTUAL_PYTHON"] = sys.executable
    # The virtual host is preloaded ahead of a sanitized probe's runtime.
    slicerun.env["ASAN_OPTIONS"] = "verify_asan_link_order=0"


def report(slicerun, name="r.json"):
    return json.loads((slicerun.folder / name).read_text())


def test_a_sound_slice(slicerun):
    result = slicerun("test", "--virtual=v4-16", "--native", "--report", "new/r.json")
    assert "every step passed; the report is in new/r.json" in result.stderr
    found = report(slicerun, "new/r.json")
    assert (found["report_version"], found["complete"], found["failed"]) == (1, True, [])
    outputs = {name: step["output"] for name, step in found["steps"].items()}
    assert list(outputs) == ["env", "topology", "doctor", "native"]
    assert outputs["env"]["python"]["packages"]["jax"]
    assert outputs["topology"]["num_hosts"] == 2
    assert outputs["topology"]["sources"]["type"] == "--virtual"
    assert {"check": "devices", "level": "ok"}.items() <= next(
        finding for finding in outputs["doctor"]["findings"] if finding["check"] == "devices"
    ).items()
    assert outputs["native"][-1].startswith("6 of 6 checks passed with libslicerun on virtual")


def test_failures_are_recorded_and_the_secrets_that_they_print_are_not(slicerun):
    python = slicerun.write(
        "python",
        "#!/bin/sh\necho \"saw $A $B $C $MY_TOKEN $D\" >&2; printf '\\377\\n' >&2; exit 7\n",
    )
    python.chmod(0o755)
    slicerun.write("c.yaml", "distributed_type: XLA\ntpu_env: [C=hidden-3]\n")
    flags = "--env", "A=hidden-1", "--env=B", "--env", "PIN=4z2", "--config_file", "c.yaml"
    flags += "--env", "TPU_LIBRARY_PATH=/missing.so", "--python", python, "--framework", "jax"
    env = {"B": "hidden-2", "MY_TOKEN": "hidden-4", "D": "https://me:hidden-5@example.invalid"}
    slicerun("test", *VIRTUAL, *flags, "--report", "r.json", env=env, status=1)
    found = report(slicerun)
    assert found["complete"]
    assert {"native", "jax"} <= set(found["failed"])
    assert found["steps"]["jax"]["exit_status"] == 7
    assert "saw *** *** *** *** https://***@example.invalid" in found["steps"]["jax"]["messages"]
    assert "TPU_LIBRARY_PATH=/missing.so" in found["steps"]["jax"]["command"]
    assert "hidden" not in json.dumps(found)
    assert "4z2" not in json.dumps(found)


def test_a_config_that_cannot_be_read_is_not_quoted(slicerun):
    slicerun.write("c.yaml", "num_processes: hidden\n")
    slicerun("test", *VIRTUAL, "--config_file", "c.yaml", "--report", "r.json", status=1)
    found = report(slicerun)
    assert found["failed"] == ["doctor", "native", "framework"]
    assert "c.yaml:1" in found["steps"]["framework"]["messages"][0]
    assert "hidden" not in json.dumps(found)


def test_an_interrupted_run_leaves_the_steps_before(slicerun):
    python = slicerun.write(
        "python", '#!/bin/sh\ncase "$*" in *_checks*) touch started; sleep 60;; esac\n'
    )
    python.chmod(0o755)
    flags = "--python", python, "--framework=jax", "--env=TPU_LIBRARY_PATH=/missing.so"
    process = slicerun.start("test", *VIRTUAL, *flags, "--report", "r.json")
    wait_until((slicerun.folder / "started").exists)
    process.send_signal(signal.SIGINT)
    process.communicate(timeout=20)
    found = report(slicerun)
    assert not found["complete"]
    assert list(found["steps"]) == ["env", "topology", "doctor", "native"]


def test_hosts_without_a_tpu_are_reported_over_ssh(slicerun, hosts):
    slicerun("test", *hosts.flags, "--python", sys.executable, "--report", "r.json", status=1)
    steps = report(slicerun)["steps"]
    assert [0, 1, 2] in [finding["workers"] for finding in steps["doctor"]["output"]["findings"]]
    assert "there is no TPU to test" in steps["framework"]["messages"][0]


def test_each_step_gets_the_flags_that_it_has(slicerun):
    flags = "--virtual", "v4-16", "--chips", "0", "-q", "--hang_timeout", "9", "--framework", "jax"
    assert slicerun("test", *flags, "--report=r.json", "--dry-run").stdout.splitlines() == [
        "slicerun env --json",
        "slicerun topology --virtual v4-16 --chips 0 --json",
        "slicerun doctor --virtual v4-16 -q --json",
        "slicerun test --virtual v4-16 --chips 0 -q --hang_timeout 9 --native",
        "slicerun test --virtual v4-16 --chips 0 -q --hang_timeout 9 --framework jax",
    ]
    assert not (slicerun.folder / "r.json").exists()


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ("--cpu --report r.json", 2, "--report and --cpu exclude each other"),
        ("--virtual v5e-1 --junit r.xml --report r.json", 2, "--report and --junit exclude"),
        ("--virtual v5e-1 --report .", 2, "is not a plain file"),
        ("--virtual v5e-1 --report file/r.json", 1, "file"),
    ],
)
def test_a_mistake_runs_nothing(slicerun, flags, status, message):
    slicerun.write("file", "")
    stderr = slicerun("test", *flags.split(), status=status).stderr
    assert message in stderr
    assert "running" not in stderr
