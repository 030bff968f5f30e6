"""A real Slurm cluster on this machine. Each node has a host name and an /etc/hosts of its own."""

import contextlib
import os
import secrets
import subprocess

from processes import wait_until

NODES = {"node0": "127.20.0.1", "node1": "127.20.0.2"}

# Becomes the node $1, whose hosts file is $2, and runs the rest.
AS_NODE = (
    'echo "$1" >/proc/sys/kernel/hostname && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"'
)

CONFIG = """\
ClusterName=test
SlurmctldHost=head(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/%n.log
TaskProlog={folder}/prolog
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
PartitionName=all Nodes=ALL Default=YES
"""


class Cluster(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf")}

    def start(self):
        self._configure()
        # Slurm resolves with AI_ADDRCONFIG, which needs an address besides 127.0.0.1.
        for address in NODES.values():
            subprocess.run(["ip", "address", "add", f"{address}/32", "dev", "lo"], check=True)
        munge = [f"--{kind}-file={self.folder}/munge.{kind}" for kind in ("key", "pid", "seed")]
        socket = self.folder / "munge.socket"
        # --force: munged would want the temporary folder open to all users.
        self._serve("head", "munged", "--foreground", "--force", f"--socket={socket}", *munge)
        wait_until(socket.exists)
        self._serve("head", "slurmctld", "-D")
        for node in NODES:
            self._serve(node, "slurmd", "-D", "-N", node)
        self.callback(self.cancel_jobs)
        wait_until(lambda: self.ask("sinfo", "-hN", "-o%t").split() == ["idle"] * len(NODES))

    def _configure(self):
        config = CONFIG.format(folder=self.folder)
        for port, (node, address) in enumerate(NODES.items(), 7000):
            config += f"NodeName={node} NodeAddr={address} Port={port} CPUs={os.cpu_count()}\n"
            self.set_environment(node, {})
        files = {
            "slurm.conf": config,
            "cgroup.conf": "CgroupPlugin=cgroup/v1\n",  # which, unlike v2, needs no systemd
            "hosts": "127.0.0.1 localhost head\n" + "".join(f"{a} {n}\n" for n, a in NODES.items()),
            "prolog": f'#!/bin/sh\nexec cat "{self.folder}/$SLURMD_NODENAME.env"\n',
            "munge.key": secrets.token_hex(64),
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
        (self.folder / "prolog").chmod(0o700)
        (self.folder / "munge.key").chmod(0o600)
        (self.folder / "state").mkdir()

    def _serve(self, host, *command):
        wrapper = "unshare", "--mount", "--uts", "sh", "-c", AS_NODE, "sh"
        with (self.folder / f"{host}-{command[0]}.out").open("w") as log:
            server = subprocess.Popen(
                [*wrapper, host, self.folder / "hosts", *command],
                env={"PATH": f"{os.environ['PATH']}:/usr/sbin", **self.env},
                stdout=log,
                stderr=log,
            )
        self.callback(server.wait)
        self.callback(server.terminate)

    def set_environment(self, node, variables):
        """For every task on the node. Slurm passes on the submitter's variables, not slurmd's."""
        lines = "".join(f"export {name}={value}\n" for name, value in variables.items())
        (self.folder / f"{node}.env").write_text(lines)

    def ask(self, *command):
        env = {"PATH": os.environ["PATH"], **self.env}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60).stdout

    def cancel_jobs(self):
        self.ask("scancel", "--partition=all")
        wait_until(lambda: not self.ask("squeue", "-h"))
