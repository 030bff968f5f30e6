"""Real sshd servers that stand for separate hosts, each with its own address, home and key."""

import contextlib
import getpass
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

from processes import kill_marked, marked, wait_until

SSHD = shutil.which("sshd", path="/usr/sbin:/usr/local/sbin:/sbin")


def make_key(path):
    path.unlink(missing_ok=True)
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(("", 0))
        return probe.getsockname()[1]


class Host:
    """`prefix` starts its sshd, for instance in a network namespace; `env` is for its sessions."""

    def __init__(self, hosts, name, address, prefix=(), env=None):
        self.name, self.address, self.prefix = name, address, list(prefix)
        self.folder = hosts.folder / name
        self.home = self.folder / "home"
        self.home.mkdir(parents=True)
        self.env = {"HOME": str(self.home), "MARK": hosts.mark, **(env or {})}
        self.authorized_keys = self.folder / "authorized_keys"
        self.authorized_keys.write_text(hosts.public_key)
        self.public_key = make_key(self.folder / "key")
        self.port = hosts.port
        self.settings = []
        self.server = None

    def start(self):
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        lines = [
            *self.settings,
            f"ListenAddress {self.address}:{self.port}",
            f"HostKey {self.folder}/key",
            f"AuthorizedKeysFile {self.authorized_keys}",
            f"SetEnv {variables}",
            "PidFile none",
            "StrictModes no",
            "UsePAM no",
            "PasswordAuthentication no",
            "KbdInteractiveAuthentication no",
            "KexAlgorithms curve25519-sha256",
        ]
        (self.folder / "sshd_config").write_text("\n".join(lines) + "\n")
        log = self.folder / "sshd.log"
        log.write_text("")
        self.server = subprocess.Popen(
            [*self.prefix, SSHD, "-D", "-f", self.folder / "sshd_config", "-E", log]
        )
        wait_until(lambda: "Server listening" in log.read_text() or self.server.poll() is not None)
        assert self.server.poll() is None, log.read_text()

    def logins(self):
        return (self.folder / "sshd.log").read_text().count("Accepted publickey")

    def _sessions(self):
        pid = self.server.pid
        return [int(c) for c in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]

    def stop(self):
        """Also ends its connections, as when the machine goes down."""
        if self.server and self.server.poll() is None:
            for session in self._sessions():
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(session, signal.SIGKILL)
            self.server.terminate()
            self.server.wait()

    def restart(self):
        self.stop()
        self.start()

    def write(self, name, text):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path


class SshHosts:
    """A context manager. The client's config knows each host by an alias, and knows its key."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.mark = str(folder)
        self.port = free_port()
        self.public_key = make_key(folder / "client_key")
        self.config = folder / "ssh_config"
        self.known_hosts = folder / "known_hosts"
        self.all = []
        if os.geteuid() == 0:
            os.makedirs("/run/sshd", exist_ok=True)

    def add(self, address=None, **options):
        number = len(self.all)
        host = Host(self, f"host{number}", address or f"127.0.0.{number + 2}", **options)
        self.all.append(host)
        host.start()
        with self.known_hosts.open("a") as known:
            known.write(f"[{host.address}]:{self.port} {host.public_key}")
        self.config.write_text(
            "".join(f"Host {h.name}\n  HostName {h.address}\n" for h in self.all)
            + f"Host *\n  Port {self.port}\n  User {getpass.getuser()}\n"
            f"  IdentityFile {self.folder}/client_key\n  IdentitiesOnly yes\n"
            f"  UserKnownHostsFile {self.known_hosts}\n"
        )
        return host

    @property
    def flags(self):
        return "--hosts", ",".join(host.name for host in self.all), "--ssh-config", self.config

    def processes(self):
        """All that runs on the hosts."""
        return marked(self.mark)

    def __getitem__(self, number):
        return self.all[number]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for host in self.all:
            host.stop()
        kill_marked(self.mark)
