"""--max_restarts, preemption, and hosts that are lost."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from processes import by_label, marked, read_lines, wait_until

POD = ("launch", "--virtual", "v4-16")
ATTEMPT = "$TORCHELASTIC_RESTART_COUNT"


def shell(script):
    return "--no_python", "sh", "-c", script


def test_the_whole_slice_restarts_until_it_succeeds(slicerun):
    script = f"echo {ATTEMPT}; [ {ATTEMPT} = 2 ] && exit; touch up.{ATTEMPT}.$RANK; "
    script += f"[ $RANK = 5 ] || exec sleep 900; until [ $(ls up.{ATTEMPT}.* | wc -l) = 8 ]; "
    script += "do sleep 0.01; done; exit 3"
    result = slicerun(*POD, "--max_restarts", 5, *shell(script))
    assert list(by_label(result.stdout).values()) == [["0", "1", "2"]] * 8
    assert "restart 1 of 5 in 1 s" in result.stderr
    assert "restart 2 of 5 in 2 s" in result.stderr
    (log,) = slicerun.folder.glob(".state/**/w0.0.log")
    assert log.read_text() == "0\n1\n2\n"


def test_the_last_failure_is_the_exit_status(slicerun):
    result = slicerun("launch", "--max-restarts=1", *shell(f"echo run; exit 1{ATTEMPT}"), status=11)
    assert result.stdout == "run\nrun\n"


def test_nothing_restarts_unasked_or_after_a_refusal(slicerun):
    assert slicerun("launch", *shell("echo run; exit 3"), status=3).stdout == "run\n"
    result = slicerun("launch", "--max_restarts", 3, "--no_python", "none-such", status=127)
    assert "restart 1" not in result.stderr


def test_a_signal_ends_the_wait_for_a_restart(slicerun):
    job = slicerun.start("launch", "--max_restarts", 1000, *shell("exit 3"))
    while "restart 1 of" not in job.stderr.readline():
        pass
    job.terminate()
    assert job.wait(60) == 143


# Worker 1 gets the notice. Saving takes longer than the usual grace period.
PREEMPTED = (
    "trap 'sleep 0.3; echo saved; exit 0' TERM; echo $SLICERUN_VIRTUAL_HOST; "
    f"[ {ATTEMPT} = 1 ] && exit 3; [ {ATTEMPT} = 2 ] && exit 0; while :; do sleep 0.05; done"
)


def start_and_preempt(slicerun, *flags):
    job = slicerun.start(*POD, "--grace-period", 0.01, *flags, *shell(PREEMPTED))
    sign = Path(max(line.split()[1] for line in read_lines(job, 8))) / "preempted"
    sign.touch()
    assert all(line.endswith("] saved\n") for line in read_lines(job, 8))
    return job, sign


def test_a_preemption_leaves_time_to_save_and_has_its_own_status(slicerun):
    job, _ = start_and_preempt(slicerun)
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 75
    assert "worker 1 (127." in messages.partition("has a preemption notice")[0]


def test_hosts_watch_for_a_preemption_without_starting_curl_each_second(slicerun):
    spy = f'#!/bin/sh\necho "$@" >> {slicerun.folder}/asked\nexec {shutil.which("curl")} "$@"\n'
    slicerun.write("bin/curl", spy).chmod(0o755)
    slicerun.env["PATH"] = f"{slicerun.folder}/bin:{slicerun.env['PATH']}"
    job, _ = start_and_preempt(slicerun)
    assert job.wait(60) == 75
    assert not (slicerun.folder / "asked").exists()


def test_a_preemption_does_not_use_up_a_restart(slicerun):
    job, sign = start_and_preempt(slicerun, "--max_restarts", 1)
    sign.unlink()
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 0
    assert messages.index("does not count") < messages.index("restart 1 of 1")


def test_a_restart_reconnects_to_a_host_that_was_lost(slicerun, hosts):
    script = f"echo {ATTEMPT}; [ {ATTEMPT} = 0 ] && exec sleep 900; exit 0"
    job = slicerun.start("launch", *hosts.flags, "--cpu", "--max_restarts", 3, *shell(script))
    read_lines(job, 3)
    hosts[1].restart()
    output, messages = job.communicate(timeout=60)
    assert job.returncode == 0
    assert "lost worker 1 (host1)" in messages
    assert by_label(output) == {f"w{host}": ["1"] for host in range(3)}


def test_a_silent_host_is_given_up(slicerun, hosts):
    script = "echo $PPID; exec sleep 900"
    job = slicerun.start("launch", *hosts.flags, "--cpu", "--host-timeout", 2, *shell(script))
    agent = int(max(read_lines(job, 3)).split()[1])
    os.kill(agent, signal.SIGSTOP)
    assert "lost worker 2 (host2): it was silent for 2 s" in job.communicate(timeout=60)[1]
    assert job.returncode == 69
    os.kill(agent, signal.SIGCONT)
    wait_until(lambda: not marked(hosts.mark))


def test_a_host_that_gave_up_on_its_launcher_says_so(slicerun, hosts):
    script = "echo $$; exec sleep 900"
    job = slicerun.start("launch", *hosts.flags, "--cpu", "--host-timeout", 1, *shell(script))
    ranks = [Path("/proc", line.split()[1]) for line in read_lines(job, 3)]
    job.send_signal(signal.SIGSTOP)
    wait_until(lambda: not any(rank.exists() for rank in ranks))
    job.send_signal(signal.SIGCONT)
    assert "heard nothing from the launcher for over 1 s" in job.communicate(timeout=60)[1]
    assert job.returncode == 69


def test_a_relaunch_waits_for_the_job_of_a_killed_launcher(slicerun, hosts):
    hold = "trap '' TERM; exec flock -n chips sh -c 'echo holding; sleep $0' "
    flags = ("launch", *hosts.flags, "--cpu", "--grace-period", 1)
    job = slicerun.start(*flags, *shell(hold + "900"))
    read_lines(job, 3)
    job.kill()
    job.wait()
    assert slicerun(*flags, *shell(hold + "0")).stdout.count("holding") == 3


def test_a_restart_runs_in_the_same_relative_workdir(slicerun, hosts):
    flags = ("--cpu", "--workdir", "project", "--max_restarts", 1)
    result = slicerun("launch", *hosts.flags, *flags, *shell(f"[ {ATTEMPT} = 1 ] && pwd"))
    assert by_label(result.stdout)["w1"] == [f"{hosts[1].home}/project"]


def test_losing_the_launcher_does_not_shorten_a_preemptions_grace(slicerun):
    script = "trap 'echo saving; sleep 0.5; touch saved.$RANK; exit' TERM; "
    script += "echo $SLICERUN_VIRTUAL_HOST; while :; do sleep 0.05; done"
    job = slicerun.start(*POD, "--grace-period", 0.01, *shell(script))
    (Path(read_lines(job, 8)[0].split()[1]) / "preempted").touch()
    read_lines(job, 8)
    job.kill()
    wait_until(lambda: len(list(slicerun.folder.glob("saved.*"))) == 8)


def test_a_restart_needs_the_same_script_everywhere_too(slicerun, hosts):
    script = "import os\nif os.environ['RANK'] == '1':\n    open(__file__, 'w')\n    exit(3)"
    for host in hosts:
        host.write("project/t.py", script)
    result = slicerun("launch", *hosts.flags, "--cpu", "--max_restarts", 1, "t.py", status=3)
    assert "t.py differs on worker 1 (host1)" in result.stderr


def test_a_restart_reads_the_host_file_again_and_says_what_changed(slicerun, hosts):
    names = slicerun.write("hosts", "host0\nhost1\nhost2\n")
    script = f"[ {ATTEMPT} = 1 ] && exec echo $WORLD_SIZE; "
    script += f"[ $RANK = 0 ] || exec sleep 900; sed -i /host1/d {names}; exit 3"
    flags = "--ssh-config", hosts.config, "--hostfile", names, "--cpu", "--max_restarts", 1
    result = slicerun("launch", *flags, *shell(script))
    assert by_label(result.stdout) == {"w0": ["2"], "w1": ["2"]}
    assert "now runs on CPU, 2 hosts, and no longer on CPU, 3 hosts" in result.stderr


def test_a_restart_remembers_a_host_file_that_was_a_pipe(slicerun, hosts):
    flags = "--ssh-config", hosts.config, "--hostfile", "/dev/stdin", "--cpu", "--max_restarts", 1
    script = f"[ {ATTEMPT} = 1 ] && echo again"
    job = slicerun.start("launch", *flags, *shell(script), stdin=subprocess.PIPE)
    output, messages = job.communicate("host0\nhost1\n", timeout=60)
    assert by_label(output) == {"w0": ["again"], "w1": ["again"]}, messages


def test_a_restart_does_not_move_to_the_cpu_when_the_chips_are_gone(slicerun):
    script = f"echo attempt {ATTEMPT}; rm -rf $SLICERUN_VIRTUAL_HOST/sys/bus/pci/devices/*; exit 3"
    inner = slicerun.path, "launch", "--max_restarts", 1, *shell(script)
    result = slicerun("exec", "--virtual", "v4-8", "--", *inner, status=3)
    assert "attempt 0" in result.stdout
    assert "attempt 1" not in result.stdout
    assert "that TPU is no longer found" in result.stderr


@pytest.fixture
def stand_ins(slicerun):
    """A gcloud whose answer is in the script `describe`, and an ssh that stays on this machine."""
    gcloud = f'case "$*" in *"tpu-vm describe"*) . {slicerun.folder}/describe;; *) exit 1;; esac'
    ssh = 'case "$*" in *" -G -- "*) exit;; esac; while [ "$1" != -- ]; do shift; done; '
    ssh += 'DESTINATION=$2 exec sh -c "$3"'
    for name, text in {"gcloud": gcloud, "ssh": ssh}.items():
        slicerun.write(f"bin/{name}", f"#!/bin/sh\n{text}\n").chmod(0o755)
    endpoint = {"ipAddress": "127.0.0.2", "accessConfig": {"externalIp": "127.0.0.2"}}
    node = {"name": "projects/p/locations/z/nodes/t", "id": "1", "state": "READY"}
    node |= {"acceleratorType": "v4-8", "networkEndpoints": [endpoint]}
    slicerun.env["PATH"] = f"{slicerun.folder}/bin:{slicerun.env['PATH']}"
    slicerun.env |= {"HOME": str(slicerun.folder), "LOGNAME": "ann"}
    return slicerun.write("describe", f"echo '{json.dumps(node)}'")


CLOUD = ("launch", "--tpu_name", "t", "--cpu", "--max_restarts", 1)


def test_a_restart_follows_a_tpu_to_its_new_address(slicerun, stand_ins):
    script = f"echo $DESTINATION; sed -i s/127.0.0.2/127.0.0.3/g {stand_ins}; [ {ATTEMPT} = 1 ]"
    lines = slicerun(*CLOUD, *shell(script)).stdout.splitlines()
    assert [line[-9:] for line in lines] == ["127.0.0.2", "127.0.0.3"]


def test_a_signal_counts_while_the_last_restart_looks_for_hosts(slicerun, stand_ins):
    asked, told = slicerun.folder / "asked", slicerun.folder / "told"
    slow = slicerun.write("slow", f"touch {asked}; until [ -e {told} ]; do sleep 0.01; done; false")
    job = slicerun.start(*CLOUD, *shell(f"cp {slow} {stand_ins}; exit 3"))
    wait_until(asked.exists)
    job.terminate()
    told.touch()
    assert job.wait(60) == 143
