"""--trace without a framework. The probe stands in as the smallest client of a PJRT plugin."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

VIRTUAL = "--virtual", "v4-16", "--process-model", "host"
OPENING = 88  # where the first process's `opening` lies in a struct trace_memory


def shell(text):
    return "--no_python", "sh", "-c", text


@pytest.fixture
def opens_tpu(slicerun):
    probe = Path(slicerun.path).parent.parent / "lib/slicerun/slicerun-probe"
    return f'env -u SLICERUN_STATUS_FD {probe} "$TPU_LIBRARY_PATH"'


def events(path):
    return json.loads(path.read_text())["traceEvents"]


def test_a_failed_job_has_its_table_and_timeline(slicerun, opens_tpu):
    job = shell(f"{opens_tpu}; exit 3")
    result = slicerun(
        "launch", "--virtual", "v4-8", *VIRTUAL[2:], "--trace-file", "t", *job, status=3
    )
    assert re.search(r"trace:\n +ranks +steps .*\n +0 +0 ", result.stderr)
    assert "advice" not in result.stderr
    assert "open" in {event["name"] for event in events(slicerun.folder / "t")}


def test_an_interrupted_job_shows_what_never_finished(slicerun, opens_tpu):
    """Worker 1 never joins, and says when worker 0's tracer has begun to wait for it."""
    script = f"""
        if [ "$TPU_WORKER_ID" = 0 ]; then
            echo "$SLICERUN_TRACE_MEMORY" > memory; exec {opens_tpu}
        fi
        until [ -s memory ] && [ $(od -An -j{OPENING} -N8 -tu8 "$(cat memory)") = 1 ]
        do sleep 0.02; done
        echo waiting; sleep 100
    """
    job = slicerun.start("launch", *VIRTUAL, "--trace-file", "t", *shell(script))
    assert "waiting" in job.stdout.readline()
    job.send_signal(signal.SIGINT)
    assert "trace: no process opened a device" in job.communicate(timeout=60)[1]
    assert "open (unfinished)" in {event["name"] for event in events(slicerun.folder / "t")}


def test_descendants_are_traced_and_ranks_share_a_row(slicerun, opens_tpu):
    result = slicerun("launch", *VIRTUAL, "--trace", *shell(f"({opens_tpu}) | cat"))
    assert re.search(r"\n +0-1 +0 ", result.stderr)


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"PJRT_NAMES_AND_LIBRARY_PATHS": "mine:/bin/sh"}, "mine:"),
        ({"PJRT_LIBRARY_PATH": "/bin/sh", "PJRT_DEVICE": "LIBRARY"}, ""),
    ],
)
def test_each_ssh_host_puts_its_own_copy_in_front(slicerun, hosts, variables, named):
    flags = [f"--env={name}={value}" for name, value in variables.items()]
    show = shell(f'echo "${next(iter(variables))} $SLICERUN_TRACE_PLUGIN"')
    result = slicerun("launch", *hosts.flags, "--cpu", "--trace", *flags, *show)
    for worker, host in enumerate(hosts):
        (tracer,) = host.home.glob(".cache/slicerun/*/lib/slicerun/libslicerun_trace.so")
        assert f"[w{worker}] {named}{tracer} /bin/sh\n" in result.stdout


@pytest.mark.parametrize(
    ("plugins", "message"),
    [
        ("", "nothing to trace"),
        ("a:/bin/sh,b:/bin/sh", "follows one plugin"),
        ("a:/nowhere/a.so", "cannot read /nowhere/a.so"),
    ],
)
def test_a_job_that_cannot_be_traced_does_not_start(slicerun, plugins, message):
    env = {"PJRT_NAMES_AND_LIBRARY_PATHS": plugins}
    result = slicerun("launch", "--cpu", "--trace", *shell("echo ran"), env=env, status=1)
    assert message in result.stderr and not result.stdout


@pytest.mark.parametrize(
    ("name", "message"),
    [("train.py", "not a timeline"), (".", "name of a file"), ("no/t.json", "cannot write")],
)
def test_a_bad_trace_file_is_refused_at_once(slicerun, name, message):
    script = slicerun.write("train.py", "print('ran')")
    result = slicerun("launch", *VIRTUAL, "--trace-file", name, "train.py", status=2)
    assert message in result.stderr and script.read_text() == "print('ran')"


def test_a_timeline_is_replaced_and_never_lost(slicerun):
    (slicerun.folder / "out").mkdir()
    for _ in range(2):
        slicerun("launch", *VIRTUAL, "--trace-file", "out/t", *shell("true"))
    assert os.listdir(slicerun.folder / "out") == ["t"]
    result = slicerun("launch", *VIRTUAL, "--trace-file", "out/t", *shell("rm -rf out"))
    assert events(Path(re.search(r"timeline is in (\S+/timeline.json);", result.stderr)[1]))


def test_a_job_handed_to_a_host_keeps_its_timeline_there(slicerun, hosts):
    flags = "--cpu", "--env=PJRT_NAMES_AND_LIBRARY_PATHS=a:/bin/sh", "--trace-file", "t"
    job = slicerun("launch", *hosts.flags, *flags, "--detach", *shell("true")).stdout.strip()
    logs = slicerun("logs", "-f", job)
    path = Path(re.search(r"timeline is in (\S+);", logs.stdout + logs.stderr)[1])
    assert hosts[0].home in path.parents and events(path)
