"""`true` on 32 sshd servers, by slicerun and by pdsh, with the same ssh settings."""

from statistics import median

from measure import SLICERUN, goal, interleave, seconds, timed

from sshd import SshHosts

HOSTS = 32


def compare(title, hosts, folder, ssh_options, rounds):
    """slicerun shares connections by itself, so the options go ahead of its own, where they win."""
    wrapper = folder / "bin/ssh"
    wrapper.parent.mkdir(exist_ok=True)
    wrapper.write_text(f'#!/bin/sh\nexec /usr/bin/ssh {ssh_options} "$@"\n')
    wrapper.chmod(0o755)
    path = f"{wrapper.parent}:/usr/bin:/bin"
    names = ",".join(host.name for host in hosts)
    pdsh = "pdsh", "-S", "-R", "ssh", "-f", HOSTS, "-w", names, "true"
    pdsh_arguments = f"-F {hosts.config} -T -oBatchMode=yes %h"
    samples = interleave(
        {
            "slicerun": lambda: timed(
                (SLICERUN, "exec", *hosts.flags, "--", "true"), folder, PATH=path
            ),
            "pdsh": lambda: timed(pdsh, folder, PATH=path, PDSH_SSH_ARGS=pdsh_arguments),
        },
        rounds,
    )
    ratio = median(samples["slicerun"]) / median(samples["pdsh"])
    print(
        f"  {title:18} slicerun {seconds(samples['slicerun'])}  pdsh {seconds(samples['pdsh'])}  "
        f"ratio {ratio:.2f}  {goal('at most 1', ratio <= 1)}"
    )


def run(folder):
    print(f"`true` on {HOSTS} sshd hosts")
    with SshHosts(folder / "ssh") as hosts:
        for _ in range(HOSTS):
            hosts.add()
        compare("new connections", hosts, folder, "-oControlPath=none", rounds=11)
        shared = f"-oControlMaster=auto -oControlPersist=60 -oControlPath={folder}/%n"
        compare("reused connections", hosts, folder, shared, rounds=31)
