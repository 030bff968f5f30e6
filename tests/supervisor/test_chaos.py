"""Random faults, mixed, on a launcher and two sshd hosts with a machine each.

A round is one job with --sync --delete. It meets waves of faults that it must survive, and then one
ending, which decides its status. Its number is its seed. For longer runs:

    CHAOS_ROUNDS=1000 CHAOS_SEED=5000 pytest -s tests/supervisor/test_chaos.py
    CHAOS_ROUNDS=1 CHAOS_WAVES=1000 pytest -s tests/supervisor/test_chaos.py    # one long job
"""

import contextlib
import errno
import fcntl
import os
import random
import re
import shutil
import signal
import subprocess
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from namespaces import Network
from processes import LABEL, parent
from sshd import SshHosts

pytestmark = pytest.mark.system

ROUNDS = int(os.environ.get("CHAOS_ROUNDS", "22"))
SEED = int(os.environ.get("CHAOS_SEED", "0"))
WAVES = int(os.environ.get("CHAOS_WAVES", "2"))
SIDE_BY_SIDE = 11
HOST_TIMEOUT = 4
LONGEST_FAULT = 3  # leaves a loaded machine time to end it
UNLIMITED = "block", "fill", "stall rank"  # faults that may last for any time
HOSTS = range(2)
RANKS = [(host, rank) for host in HOSTS for rank in range(2)]
WIDTH = 100
GAP = re.compile(r"\nslicerun: warning: a gap of (\d+) .*\n")

# A rank obeys a pipe, so its whole output is known. Its daemon ignores all but SIGKILL.
RANK = f"""exec 9>~/chip.$LOCAL_RANK; flock -n 9 || exit 9
(setsid sh -c 'trap "" INT TERM HUP; exec sleep 9000' &)
echo $$ > ~/pid.$LOCAL_RANK
echo checkpoint > checkpoint.$LOCAL_RANK
say() {{ seq -f %0{WIDTH - 1}.0f $1 $2; }}
while read -r order; do $order; done <> ~/orders.$LOCAL_RANK
"""
USERS_FILES = "notes", "project/data/ignored", "project/disk/mounted", "project/clone/work"


def wait_for(what, condition):
    """Looks seldom, as many rounds wait at once."""
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.2)


def lines(count):
    return [f"{n + 1:0{WIDTH - 1}}" for n in range(count)]


def mount_disk(machine, path, megabytes):
    """Returns the way to it from outside the machine."""
    path.mkdir(parents=True)
    machine.run("mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "none", path)
    return Path(f"/proc/{machine.keeper.pid}/root{path}")


@contextlib.contextmanager
def full(disk):
    no_space = pytest.raises(OSError, match=os.strerror(errno.ENOSPC))
    with open(disk / "ballast", "wb", buffering=0) as ballast, no_space:
        with contextlib.suppress(OSError):  # quicker, but a log may grow meanwhile
            os.posix_fallocate(ballast.fileno(), 0, shutil.disk_usage(disk).free)
        ballast.seek(0, os.SEEK_END)
        while True:
            ballast.write(bytes(1 << 20))
    yield
    (disk / "ballast").unlink()


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    yield
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def cut(machine):
    machine.cut_off()
    yield
    machine.reconnect()


class Round:
    def __init__(self, slicerun, folder, seed, stack):
        self.slicerun, self.folder, self.stack = slicerun, folder, stack
        self.random = random.Random(seed)
        self.story = []
        network = stack.enter_context(Network(folder))
        self.hosts = stack.enter_context(SshHosts(folder / "ssh"))
        self.laptop = network.add()
        self.machines = [network.add() for _ in HOSTS]
        self.project = folder / "project"
        self.log_disk = mount_disk(self.laptop, folder / "logs", 4 + 2 * WAVES)
        self.project.mkdir()
        (self.project / "rank.sh").write_text(RANK)
        (self.project / ".gitignore").write_text("data/\n")
        self.caches, self.users_files, self.orders = [], {}, {}
        for number in HOSTS:
            self.add_host(number)
        self.said = dict.fromkeys(RANKS, 0)
        self.heard = {rank: [] for rank in RANKS}
        self.strays = []
        self.reading = threading.Lock()
        self.may_have_gaps = self.overran = False

    def add_host(self, number):
        machine = self.machines[number]
        host = self.hosts.add(machine.address, prefix=machine.prefix)
        self.caches.append(mount_disk(machine, host.home / ".cache", 32))
        mount_disk(machine, host.home / "project/disk", 1)
        host.write("project/stale", "")
        host.write("project/clone/.git/HEAD", "ref: refs/heads/main\n")
        for name in USERS_FILES:
            path = Path(f"/proc/{machine.keeper.pid}/root{host.home}", name)
            path.parent.mkdir(exist_ok=True)
            path.write_text(name)
            self.users_files[path] = name
        for rank in range(2):
            os.mkfifo(pipe := host.home / f"orders.{rank}")
            self.orders[number, rank] = os.open(pipe, os.O_RDWR)
            self.stack.callback(os.close, self.orders[number, rank])

    def popen(self, command, *words, **options):
        enter = *self.laptop.prefix, f"--wd={self.project}", self.slicerun.path
        env = {k: v for k, v in self.slicerun.env.items() if not k.startswith("XDG_")}
        return subprocess.Popen(
            [*enter, command, *self.hosts.flags, *map(str, words)],
            env={**env, "HOME": str(self.folder)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,  # a stopped process gets SIGHUP if our own parent exits
            **options,
        )

    def run(self, *words):
        process = self.popen(*words, stderr=subprocess.STDOUT)
        output = process.communicate(timeout=120)[0]
        assert process.returncode == 0, output

    def launch(self):
        flags = "--cpu", "--sync", "--delete", "--host-timeout", HOST_TIMEOUT, "--num_processes", 4
        words = *flags, "--log_dir", self.folder / "logs", "--no_python", "sh", "rank.sh"
        with open(self.folder / "messages", "w") as messages:
            self.job = self.popen("launch", *words, stderr=messages)
        fcntl.fcntl(self.job.stdout, fcntl.F_SETPIPE_SZ, 4096)
        self.reader = threading.Thread(target=self.read, daemon=True)
        self.reader.start()

    def read(self):
        with self.job.stdout:
            for line in self.job.stdout:
                with self.reading:
                    if match := LABEL.match(line.removesuffix("\n")):
                        self.heard[int(match[1][1]), int(match[1][3])].append(match[2])
                    else:
                        self.strays.append(line)

    def messages(self):
        path = self.folder / "messages"
        return path.read_text() if path.exists() else ""

    def order(self, rank, words):
        os.write(self.orders[rank], f"{words}\n".encode())

    def talk(self, count):
        for rank in RANKS:
            self.order(rank, f"say {self.said[rank] + 1} {self.said[rank] + count}")
            self.said[rank] += count

    def settle(self):
        self.talk(1)

        def is_all_heard():
            assert self.job.poll() is None, f"a healthy job ended with {self.job.returncode}"
            return all(len(self.heard[rank]) >= self.said[rank] for rank in RANKS)

        wait_for("the output", is_all_heard)

    def pid(self, host, levels_up=0):
        """A rank, or above it the agent's two processes."""
        pid = int((self.hosts[host].home / "pid.0").read_text())
        for _ in range(levels_up):
            pid = parent(pid)
        return pid

    def memory(self):
        """Resident KiB of the launcher, and of each agent's two processes together."""

        def resident(pid):
            return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])

        agents = [resident(self.pid(h, 1)) + resident(self.pid(h, 2)) for h in HOSTS]
        return resident(self.job.pid), *agents

    @contextlib.contextmanager
    def full_log(self):
        self.may_have_gaps = True
        with full(self.log_disk):
            yield

    def harmless_faults(self, host):
        return {
            "cut host": lambda: cut(self.machines[host]),
            "cut launcher": lambda: cut(self.laptop),
            "stall rank": lambda: stopped(self.pid(host)),
            "stall agent": lambda: stopped(self.pid(host, 1)),
            "stall agent's parent": lambda: stopped(self.pid(host, 2)),
            "stall launcher": lambda: stopped(self.job.pid),
            "block reader": lambda: self.reading,
            "fill log": self.full_log,
            "fill cache": lambda: full(self.caches[host]),
        }

    @contextlib.contextmanager
    def during(self, faults, names):
        """Times the faults that have a limit, since a loaded machine may be late to end them."""
        limited = [name for name in names if not name.startswith(UNLIMITED)]
        with contextlib.ExitStack() as outer:
            for name in names:
                if name not in limited:
                    outer.enter_context(faults[name]())
            began = time.monotonic()
            with contextlib.ExitStack() as inner:
                for name in limited:
                    inner.enter_context(faults[name]())
                yield
            self.overran = bool(limited) and time.monotonic() - began >= HOST_TIMEOUT

    def wave(self):
        host = self.random.choice(HOSTS)
        faults = self.harmless_faults(host)
        names = self.random.sample(sorted(faults), self.random.randint(1, 3))
        seconds = self.random.uniform(0.1, LONGEST_FAULT)
        if all(name.startswith(UNLIMITED) for name in names):
            seconds *= 3
        count = self.random.choice([0, 10, 300, 3000])
        self.story.append(f"{' + '.join(names)} (host {host}, {seconds:.1f} s, {count} lines)")
        with self.during(faults, names):
            self.talk(count)
            time.sleep(seconds)
        if any(name.startswith("cut") for name in names):
            time.sleep(seconds + 1)  # until TCP has tried again, the next fault would add to it
        self.settle()

    def wait_until_empty(self, machines):
        def is_of_the_job(pid):
            """A shared ssh connection stays for a minute by design."""
            with contextlib.suppress(OSError):
                words = Path(f"/proc/{pid}/cmdline").read_bytes()
                return words and b"[mux]" not in words
            return False

        wait_for(
            "the last process to end",
            lambda: not any(is_of_the_job(p) for m in machines for p in m.job_processes()),
        )

    # Each ending returns the true status, and words that the launcher must say.

    def end_well(self, _host):
        self.talk(3000)
        for rank in RANKS:
            self.order(rank, "exit 0")
        return 0, ""

    def fail_rank(self, host):
        status = self.random.randint(3, 60)
        self.order((host, 0), f"exit {status}")
        return status, f"exited with status {status}"

    def kill_rank(self, host):
        os.kill(self.pid(host), signal.SIGKILL)
        return 137, "SIGKILL"

    def kill_agent(self, host):
        os.kill(self.pid(host, self.random.randint(1, 2)), signal.SIGKILL)
        return 69, f"lost worker {host} "

    def kill_ssh(self, host):
        children = Path(f"/proc/{self.job.pid}/task/{self.job.pid}/children").read_text().split()
        name = self.hosts[host].name.encode()
        (ssh,) = (
            c for c in children if name in Path(f"/proc/{c}/cmdline").read_bytes().split(b"\0")
        )
        os.kill(int(ssh), signal.SIGKILL)
        return 69, f"lost worker {host} "

    def kill_launcher(self, _host):
        self.job.kill()
        return -signal.SIGKILL, ""

    def interrupt(self, _host):
        self.job.send_signal(signal.SIGINT)
        return 130, ""

    def cut_for_long(self, host):
        with cut(self.machines[host]):
            self.wait_until_empty(self.machines)
        return 69, f"lost worker {host} "

    def stall_agent_for_long(self, host):
        with stopped(self.pid(host, 1)):
            self.wait_until_empty([self.machines[1 - host]])
        return 69, f"lost worker {host} "

    def stall_launcher_for_long(self, _host):
        ranks = [Path(f"/proc/{self.pid(host)}") for host in HOSTS]
        with stopped(self.job.pid):
            wait_for("the hosts to give up", lambda: not any(rank.exists() for rank in ranks))
        return 69, "heard nothing from the launcher"

    ENDINGS = (
        *(end_well, end_well, fail_rank, kill_rank, kill_agent, kill_ssh, kill_launcher),
        *(interrupt, cut_for_long, stall_agent_for_long, stall_launcher_for_long),
    )

    def start_badly(self):
        """What the first launch leaves must not hinder the next."""
        host, seconds = self.random.choice(HOSTS), self.random.uniform(0, 2)
        if self.random.random() < 0.5:
            self.story.append(f"start with a full cache (host {host})")
            with full(self.caches[host]):
                self.launch()
                self.finish(69, "no space is left")
        else:
            self.story.append(f"kill launcher {seconds:.2f} s after its start")
            self.launch()
            time.sleep(seconds)
            self.finish(*self.kill_launcher(host))
        for log in self.log_disk.glob("*/w*.log"):
            log.unlink()

    def finish(self, status, words):
        wait_for("the launcher to end", lambda: self.job.poll() is not None)
        assert self.job.returncode == status
        assert words in self.messages()
        self.wait_until_empty([self.laptop, *self.machines])
        self.reader.join()
        assert {path: path.read_text() for path in self.users_files} == self.users_files

    def check_output(self):
        assert not self.strays
        for (host, rank), heard in self.heard.items():
            expected = lines(self.said[host, rank])
            is_complete = heard == expected
            assert is_complete, f"w{host}.{rank}: {len(heard)} of {len(expected)}, {heard[-2:]}"
            whole = "".join(f"{line}\n" for line in expected)
            (log,) = self.log_disk.glob(f"*/w{host}.{rank}.log")
            parts = GAP.split(log.read_text())
            assert self.may_have_gaps or len(parts) == 1
            at = 0
            for text, gap in zip(parts[::2], [*parts[1::2], 0], strict=True):
                is_in_place = whole.startswith(text, at)
                assert is_in_place, f"{log.name} is wrong after byte {at}"
                at += len(text) + int(gap)
            assert at == len(whole), log.name

    def end(self, ending):
        """One more harmless fault goes with the ending, and must not change its outcome."""
        host, other = self.random.choice(HOSTS), self.random.choice(HOSTS)
        faults = self.harmless_faults(other)
        if ending.__name__.endswith("for_long"):
            faults = {name: faults[name] for name in faults if name.startswith(UNLIMITED)}
        if ending is Round.end_well:
            del faults["fill log"]  # a disk that is full to the end has no room to mark a gap
        name = self.random.choice(sorted(faults))
        self.story.append(f"{ending.__name__} (host {host}) + {name} (host {other})")
        with self.during(faults, [name]):
            outcome = ending(self, host)
            time.sleep(self.random.uniform(0.1, LONGEST_FAULT))
        self.finish(*outcome)

    def play(self, ending):
        if self.random.random() < 0.3:
            self.start_badly()
        self.launch()
        self.settle()
        for host in self.hosts:
            assert not (host.home / "project/stale").exists()
            for rank in range(2):
                self.users_files[host.home / f"project/checkpoint.{rank}"] = "checkpoint\n"
        memory = self.memory()
        for _ in range(WAVES):
            self.wave()
        if self.random.random() < 0.3:
            self.story.append("sync --delete")
            self.run("sync", "--delete")
        self.story.append(f"memory {memory} -> {self.memory()} KiB")
        self.end(ending)
        self.check_output()


def test_faults_within_the_limits_are_survived_and_others_end_the_job_cleanly(slicerun, tmp_path):
    def play(seed, tries=3):
        folder = tmp_path / f"{seed}.{tries}"
        folder.mkdir()
        with contextlib.ExitStack() as stack:
            game = Round(slicerun, folder, seed, stack)
            try:
                game.play(Round.ENDINGS[seed % len(Round.ENDINGS)])
            except Exception:
                if game.overran and tries > 1:
                    print(f"round {seed} is repeated: the test held a fault too long", flush=True)
                    stack.close()
                    return play(seed, tries - 1)
                story = "\n".join(game.story)
                failure = f"round {seed} FAILED\n{story}\n{traceback.format_exc()}{game.messages()}"
                failure += f"To repeat it: CHAOS_SEED={seed} CHAOS_ROUNDS=1 CHAOS_WAVES={WAVES} "
                failure += f"pytest -s {os.path.relpath(__file__)}\n"
                print(failure, flush=True)
                return failure
        print(f"round {seed} passed: {'; '.join(game.story)}", flush=True)
        return None

    with ThreadPoolExecutor(SIDE_BY_SIDE) as pool:
        failures = [failure for failure in pool.map(play, range(SEED, SEED + ROUNDS)) if failure]
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)
