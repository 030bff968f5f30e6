"""Machines made of namespaces, on a network that has no way out. Needs root.

The namespaces have no names, so they go with their last process and leave nothing to clean up.
"""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from processes import wait_until

SUBNET = "192.0.2"
MAX_MACHINES = 8


def _read_link(path):
    with contextlib.suppress(OSError):
        return os.readlink(path)


def _name(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_text().strip()


class Namespace:
    """Its own network, host name and mounts, for as long as the pipe to its keeper is open."""

    def __init__(self):
        self.keeper = subprocess.Popen(
            ["unshare", "--net", "--uts", "--mount", "--propagation=private", "cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.keeper.stdin.write(b".")
        assert self.keeper.stdout.read(1), "these tests need root"
        self.id = os.readlink(f"/proc/{self.keeper.pid}/ns/net")
        assert self.id != os.readlink("/proc/self/ns/net")
        self.prefix = ["nsenter", f"--target={self.keeper.pid}", "--net", "--uts", "--mount"]

    def run(self, *command, **options):
        subprocess.run([*self.prefix, *command], check=True, text=True, **options)

    def processes(self):
        inside = (p for p in Path("/proc").glob("[0-9]*") if _read_link(p / "ns/net") == self.id)
        return [int(p.name) for p in inside if int(p.name) != self.keeper.pid]

    def kill(self, pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def close(self):
        wait_until(lambda: self.kill(self.processes()) or not self.processes())
        self.keeper.communicate()


class Machine(Namespace):
    def __init__(self, switch, folder, number):
        super().__init__()
        self.switch, self.folder = switch, folder
        self.name, self.address = f"machine{number}", f"{SUBNET}.{number + 1}"
        folder.mkdir()

    def boot(self):
        other_end = "peer", "name", "eth0", "netns", str(self.keeper.pid)
        self.switch.run("ip", "link", "add", self.name, "type", "veth", *other_end)
        self.switch.run("ip", "link", "set", self.name, "master", "bridge0", "up")
        setup = f"address add {self.address}/24 dev eth0\nlink set eth0 up\nlink set lo up\n"
        self.run("ip", "-batch", "-", input=setup)
        self.run("hostname", self.name)
        names = "".join(f"{SUBNET}.{n + 1} machine{n}\n" for n in range(MAX_MACHINES))
        self.replace_file("/etc/hosts", f"127.0.0.1 localhost\n{names}")
        # Separate machines do not share slicerun's locks.
        runtime = Path("/tmp/slicerun-0")
        runtime.mkdir(0o700, exist_ok=True)
        self.run("mount", "-t", "tmpfs", "-o", "mode=700", "none", runtime)

    def replace_file(self, path, text, mode=0o644):
        """Only this machine sees the new text."""
        copy = self.folder / Path(path).name
        copy.write_text(text)
        copy.chmod(mode)
        self.run("mount", "--bind", copy, path)

    def job_processes(self):
        """All but sshd, which keeps a session open when its client vanishes."""
        return [pid for pid in self.processes() if not (_name(pid) or "sshd").startswith("sshd")]

    def cut_off(self):
        """At the switch, with the link still up, so that packets vanish without an error."""
        self.switch.run("ip", "link", "set", self.name, "nomaster")

    def reconnect(self):
        self.switch.run("ip", "link", "set", self.name, "master", "bridge0")

    def crash(self):
        """It says no goodbye, and stays cut off."""
        self.cut_off()
        wait_until(lambda: self.kill(self.processes()) or not self.processes())


class Network(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.count = 0

    def __enter__(self):
        self.switch = Namespace()
        self.callback(self.switch.close)
        self.switch.run("ip", "link", "add", "bridge0", "up", "type", "bridge")
        return self

    def add(self):
        machine = Machine(self.switch, self.folder / f"machine{self.count}", self.count)
        self.callback(machine.close)
        self.count += 1
        machine.boot()
        return machine
