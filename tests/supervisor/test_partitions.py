"""Faults of machines and of the network, with the launcher and three hosts on a machine each.

Ranks sleep for longer than a test may take, so a job that ends at all was stopped.
"""

import itertools
import os
import re
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest

from namespaces import Network
from processes import by_label, parent, read_lines, wait_until
from sshd import SshHosts

pytestmark = pytest.mark.system


LINES = 300
LABELS = [f"w{host}.{rank}" for host in range(3) for rank in range(2)]
# A lock stands for a chip. All that the rank starts inherits it.
TAKE_CHIP = "exec 9>chip.$LOCAL_RANK; flock -n 9 || { echo the chip is busy; exit 9; }"
RANK = f"""{TAKE_CHIP}
echo $$ > pid.$LOCAL_RANK
if [ $LOCAL_RANK = 0 ]; then trap 'echo , saved; exit 1' INT TERM; else trap '' INT TERM; fi
(setsid sh -c 'trap "" INT TERM; exec sleep 900' &)
sleep 900 &
seq {LINES}; printf unfinished; wait
"""
OUTPUT = [*map(str, range(1, LINES + 1)), "unfinished"]
SAVED = [*OUTPUT[:-1], "unfinished, saved"]


class Pod:
    def __init__(self, slicerun, network, hosts):
        self.slicerun, self.hosts = slicerun, hosts
        self.laptop = network.add()
        self.machines = [network.add() for _ in range(3)]
        for machine in self.machines:
            hosts.add(machine.address, prefix=machine.prefix)
        enter = shlex.join([*self.laptop.prefix, f"--wd={slicerun.folder}", slicerun.path])
        slicerun.path = slicerun.write("on-laptop", f'#!/bin/sh\nexec {enter} "$@"\n')
        slicerun.path.chmod(0o755)
        self.launch = "launch", *hosts.flags, "--cpu", "--workdir", "~", "--host-timeout", 4

    def shell(self, script, *flags):
        return *self.launch, *flags, "--num_processes", 6, "--no_python", "sh", "-c", script

    def logs(self):
        paths = self.slicerun.folder.glob("logs/*/w*.log")
        return {path.stem: path.read_text().splitlines() for path in paths}

    def start(self, *flags):
        """Returns once the launcher has received all that the ranks have to say."""
        job = self.slicerun.start(*self.shell(RANK, "--log_dir", "logs", *flags))
        wait_until(lambda: self.logs() == dict.fromkeys(LABELS, OUTPUT) or job.poll() is not None)
        assert job.poll() is None, job.communicate()[1]
        assert all(len(machine.job_processes()) >= 8 for machine in self.machines)
        return job

    def finish(self, job, status, unheard=()):
        """Checks that all output was kept, with the last words of the hosts that could be heard."""
        stdout, stderr = job.communicate(timeout=60)
        assert job.returncode == status, stderr
        saved = {f"w{host}.0" for host in range(3) if host not in unheard}
        expected = {label: SAVED if label in saved else OUTPUT for label in LABELS}
        assert by_label(stdout) == expected
        assert self.logs() == expected
        return stderr

    def wait_until_empty(self):
        wait_until(lambda: not any(machine.job_processes() for machine in self.machines))

    def relaunch(self):
        result = self.slicerun(*self.shell(f"{TAKE_CHIP}; echo free", "--host-timeout", 20))
        assert by_label(result.stdout) == {label: ["free"] for label in LABELS}
        self.wait_until_empty()

    def rank_on(self, host):
        return int((self.hosts[host].home / "pid.0").read_text())


@pytest.fixture
def pod(slicerun, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pod")
    with Network(folder) as network, SshHosts(folder / "ssh") as hosts:
        yield Pod(slicerun, network, hosts)


def test_a_partition_ends_the_job_on_both_sides(pod):
    job = pod.start()
    pod.machines[1].cut_off()
    assert "lost worker 1 (host1): " in pod.finish(job, 69, unheard=[1])
    pod.wait_until_empty()
    pod.machines[1].reconnect()
    pod.relaunch()


def test_hosts_that_lose_their_launcher_end_the_job_and_the_next_waits_for_that(pod):
    job = pod.start("--grace-period", 6)
    pod.laptop.cut_off()
    stderr = pod.finish(job, 69, unheard=[0, 1, 2])
    assert all(f"host{number}" in stderr for number in range(3))
    pod.laptop.reconnect()
    pod.relaunch()


def test_a_short_partition_does_no_harm(pod):
    script = "echo ready; until [ -e go ]; do sleep 0.05; done; seq 5000; touch done.$LOCAL_RANK"
    job = pod.slicerun.start(*pod.shell(script, "--host-timeout", 120))
    read_lines(job, 6)
    pod.machines[1].cut_off()
    for host in pod.hosts:
        host.write("go", "")
    wait_until(lambda: len(list(pod.hosts[1].home.glob("done.*"))) == 2)
    pod.machines[1].reconnect()
    assert by_label(job.stdout.read()) == {k: [str(n + 1) for n in range(5000)] for k in LABELS}
    assert job.wait(60) == 0


def test_a_cut_just_short_of_the_timeout_is_survived(pod):
    """TCP tries again after 3.1 s and then after 6.3 s, long after the network is back."""
    job = pod.slicerun.start(*pod.shell("echo ready; for i in $(seq 45); do echo; sleep 0.2; done"))
    read_lines(job, 6)
    pod.machines[1].cut_off()
    time.sleep(3.6)
    pod.machines[1].reconnect()
    messages = job.communicate(timeout=60)[1]
    assert job.returncode == 0, messages


def test_a_dead_host_ends_the_job_and_can_be_used_once_it_is_back(pod):
    job = pod.start()
    pod.machines[2].crash()
    assert "lost worker 2 (host2): " in pod.finish(job, 69, unheard=[2])
    assert not any(machine.job_processes() for machine in pod.machines)
    pod.hosts[2].restart()
    pod.machines[2].reconnect()
    pod.relaunch()


@pytest.mark.parametrize("levels_up", [1, 2])
def test_a_dead_agent_ends_the_job_on_its_own_host_too(pod, levels_up):
    job = pod.start()
    victim = pod.rank_on(1)
    for _ in range(levels_up):
        victim = parent(victim)
    os.kill(victim, signal.SIGKILL)
    assert "lost worker 1 (host1): " in pod.finish(job, 69, unheard=[1])
    pod.relaunch()


def test_ctrl_c_ends_the_job_everywhere(pod):
    job = pod.start()
    job.send_signal(signal.SIGINT)
    assert "lost" not in pod.finish(job, 130)
    pod.relaunch()


def test_ctrl_c_names_a_host_that_it_could_not_reach(pod):
    job = pod.start()
    pod.machines[0].cut_off()
    job.send_signal(signal.SIGINT)
    assert "lost worker 0 (host0): " in pod.finish(job, 130, unheard=[0])
    pod.wait_until_empty()


def test_a_killed_launcher_leaves_its_logs_and_nothing_else(pod):
    job = pod.start("--host-timeout", 900)
    job.kill()
    job.wait()
    pod.relaunch()
    assert pod.logs() == dict.fromkeys(LABELS, OUTPUT)


def test_torch_distributed_trains_across_the_machines_and_a_loss_is_blamed_on_its_host(pod):
    script = (Path(__file__).parent / "scripts/train_gloo.py").read_text()
    for host in pod.hosts:
        host.write("train.py", script)
    flags = "--python", sys.executable, "--host-timeout", 10
    job = pod.slicerun.start(*pod.launch, *flags, "train.py")
    lines = (line for line in job.stdout if "[Gloo]" not in line)
    reports = by_label("".join(itertools.islice(lines, 3)))
    for number, machine in enumerate(pod.machines):
        assert reports[f"w{number}"] == [f"rank {number} of 3 on {machine.name} matches"]

    # The others now wait for rank 1, and fail when it goes: long before the launcher can tell.
    pod.machines[1].run("ip", "route", "add", "blackhole", pod.laptop.address)
    pod.machines[1].kill(pod.machines[1].job_processes())
    stderr = job.communicate(timeout=60)[1]
    assert "failed with status 1" in stderr
    assert "error: lost worker 1 (host1): " in stderr
    assert job.returncode == 69
    pod.wait_until_empty()


def add_user(machine, host, rule):
    """An account that exists in this machine's mounts alone."""
    account = "trainer:*:54321:54321::/home/trainer:/bin/sh\n"
    machine.replace_file("/etc/passwd", Path("/etc/passwd").read_text() + account)
    machine.replace_file("/etc/sudoers", f"Defaults !syslog, !pam_acct_mgmt\n{rule}\n", 0o440)
    machine.run("mount", "-t", "tmpfs", "none", "/home")
    machine.run("install", "-d", "-o", "trainer", "/home/trainer")
    machine.run("install", host.authorized_keys, "/home/trainer/keys")
    host.settings.append("AuthorizedKeysFile /home/trainer/keys")
    host.env["HOME"] = "/home/trainer"
    host.restart()


def log_in_as_user(pod, rules):
    for machine, host, rule in zip(pod.machines, pod.hosts, rules, strict=True):
        add_user(machine, host, rule)
    pod.hosts.config.write_text(re.sub("User .*", "User trainer", pod.hosts.config.read_text()))


def test_sudo_runs_the_ranks_as_root_and_they_still_end_with_the_launcher(pod):
    log_in_as_user(pod, ["trainer ALL=NOPASSWD: ALL"] * 3)
    assert pod.slicerun("exec", *pod.hosts.flags, "--", "id", "-un").stdout == "[w0-2] trainer\n"
    as_root = pod.slicerun(*pod.shell("echo $(id -un) $PWD", "--tpu_use_sudo"))
    assert by_label(as_root.stdout) == {label: ["root /home/trainer"] for label in LABELS}

    job = pod.start("--tpu_use_sudo")
    job.kill()
    again = pod.slicerun(*pod.shell(f"{TAKE_CHIP}; echo free", "--tpu_use_sudo"))
    assert again.stdout.count("free") == 6
    pod.wait_until_empty()


def test_a_host_where_sudo_wants_a_password_is_named(pod):
    log_in_as_user(pod, ["trainer ALL=NOPASSWD: ALL"] * 2 + ["trainer ALL=ALL"])
    result = pod.slicerun(*pod.shell("echo ran", "--tpu_use_sudo"), status=69)
    assert "worker 2 (host2): sudo: a password is required" in result.stderr
    assert result.stdout == ""
