"""A running job can always be found and stopped, and an interrupted --detach tells the truth."""

import json
import os
import shutil
import signal

import pytest

from processes import kill_marked, marked, read_until, wait_until

SLEEPING = ("--cpu", "--no_python", "sh", "-c", "echo hello; touch started; exec sleep 300")


@pytest.fixture(autouse=True)
def mark(slicerun):
    slicerun.env["MARK"] = slicerun.env["TMPDIR"] = mark = str(slicerun.folder)
    yield mark
    kill_marked(mark)


def states(slicerun, *flags):
    jobs = json.loads(slicerun("jobs", "--json", *flags).stdout)["jobs"]
    return {job["id"]: job["state"] for job in jobs}


def detach(slicerun, *flags):
    job = slicerun("launch", "--detach", *flags, *SLEEPING).stdout.strip()
    wait_until((slicerun.folder / "started").exists)
    return job


def test_a_job_with_no_writable_home_is_listed_and_stopped(slicerun, mark):
    slicerun.env["XDG_STATE_HOME"] = f"/dev/null{mark}"
    job = detach(slicerun)
    assert states(slicerun) == {job: "running"}
    slicerun("stop", job)
    wait_until(lambda: not marked(mark))
    assert states(slicerun) == {job: "stopped"}
    assert "hello" in slicerun("logs").stdout


DAMAGE = {
    "no home": lambda folder: shutil.rmtree(folder.parents[2]),
    "renamed": lambda folder: folder.rename(folder.with_name("best")),
    "no lock": lambda folder: (folder / "lock").unlink(),
    "no record": lambda folder: (folder / "job.json").unlink(),
    "bad record": lambda folder: (folder / "job.json").write_text("{"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_job_is_stopped_whatever_became_of_its_folder(slicerun, mark, damage):
    job = detach(slicerun)
    DAMAGE[damage](slicerun.folder / ".state/slicerun/jobs" / job)
    assert states(slicerun) == {job: "running"}
    assert f"job {job} has stopped" in slicerun("stop").stderr
    wait_until(lambda: not marked(mark))


def test_another_home_stops_a_job_only_by_its_whole_id(slicerun):
    job = detach(slicerun)
    slicerun.env["XDG_STATE_HOME"] += "-of-another"
    assert "there is no running job" in slicerun("stop", status=2).stderr
    assert "has stopped with status 143" in slicerun("stop", job).stderr


def test_an_unreachable_host_is_asked_once(slicerun):
    for number in range(4):
        job = f"20260101-000000-000{number}"
        record = {"version": 1, "id": job, "target": "CPU", "supervisor": "away"}
        slicerun.write(f".state/slicerun/jobs/{job}/job.json", json.dumps(record))
    config = slicerun.write("ssh_config", "ProxyCommand sh -c 'echo >> asked; read _; read _'\n")
    flags = "--ssh-config", config, "--host-timeout", 1
    asked = slicerun.write("asked", "")
    assert list(states(slicerun, *flags).values()) == ["unknown"] * 4
    assert asked.read_text() == "\n"
    assert "these may be" in slicerun("stop", *flags, status=1).stderr
    assert asked.read_text() == "\n\n"


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)],
)
def test_an_interrupted_detach_starts_no_job(slicerun, hosts, send, number):
    # The last host keeps worker 0 waiting, so the signal comes in the middle of the handover.
    gate = hosts[2].write("gate", "")
    wait = (
        f"[ -e {gate}.shut ] && touch {gate}.reached; while [ -e {gate}.shut ]; do sleep .05; done"
    )
    shut = f'case "$SSH_ORIGINAL_COMMAND" in *supervise) touch {gate}.shut;; esac'
    for host, script in (hosts[0], shut), (hosts[2], wait):
        host.settings.append(f'ForceCommand {script}; eval "$SSH_ORIGINAL_COMMAND"')
        host.restart()
    launch = slicerun.start("launch", "--detach", *hosts.flags, *SLEEPING, start_new_session=True)
    read_until(launch, "forwarding")
    wait_until(gate.with_suffix(".reached").exists)
    send(launch.pid, number)
    assert launch.communicate(timeout=60)[0] == ""
    assert launch.returncode in (128 + number, -signal.SIGKILL)
    gate.with_suffix(".shut").unlink()
    wait_until(lambda: not hosts.processes())
    assert not any((host.home / "project/started").exists() for host in hosts)
    assert states(slicerun) == states(slicerun, *hosts.flags) == {}
