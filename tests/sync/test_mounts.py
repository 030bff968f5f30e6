"""A sync stays on one file system. Only the host's namespace has the mounts."""

import pytest

from namespaces import Namespace

pytestmark = pytest.mark.system


@pytest.fixture
def mounts(hosts):
    """Leaves one host, and gives its namespace."""
    while len(hosts.all) > 1:
        hosts.all.pop().stop()
    space = Namespace()
    hosts[0].prefix = [word for word in space.prefix if word != "--net"]
    hosts[0].restart()
    yield space
    space.close()


def test_delete_leaves_every_kind_of_mount_alone(slicerun, hosts, mounts):
    there = hosts[0].home / "project"
    precious = hosts[0].write("outside/precious", "kept")
    for name in "disk/hidden", "old/a bind/hidden", "old/file", "old/stale":
        hosts[0].write(f"project/{name}", "")
    mounts.run("mount", "-t", "tmpfs", "none", there / "disk")
    mounts.run("touch", there / "disk/shard")
    mounts.run("mount", "--bind", precious.parent, there / "old/a bind")
    mounts.run("mount", "--bind", precious, there / "old/file")
    slicerun.write("train.py", "")
    assert "and deleted 1\n" in slicerun("sync", *hosts.flags, "--delete").stderr
    assert precious.read_text() == "kept"
    mounts.run("test", "-f", there / "disk/shard")

    slicerun.write("disk/new", "")
    stale = hosts[0].write("project/stale", "")
    assert "disk is a mount there" in slicerun("sync", *hosts.flags, "--delete", status=1).stderr
    assert stale.exists()


def test_a_disk_too_full_for_slicerun_itself_is_named(slicerun, hosts, mounts):
    cache = hosts[0].home / ".cache"
    cache.mkdir()
    mounts.run("mount", "-t", "tmpfs", "-o", "size=200k", "none", cache)
    result = slicerun("exec", *hosts.flags, "--", "true", status=69)
    assert "cannot copy slicerun to ~/.cache/slicerun: no space is left" in result.stderr
    mounts.run("rmdir", cache / "slicerun")


def test_delete_spares_what_a_job_under_sudo_has_written(slicerun, hosts):
    demote = "setpriv --reuid 54321 --inh-caps +dac_override --ambient-caps +dac_override"
    only_receiver = f'case "$SSH_ORIGINAL_COMMAND" in *receive*) as="{demote}";; esac'
    hosts[0].settings.append(f'ForceCommand {only_receiver}; $as sh -c "$SSH_ORIGINAL_COMMAND"')
    hosts[0].restart()
    slicerun.write("train.py", "")
    flags = *hosts.flags, "--workers", 0
    script = "sleep 0.05; : >checkpoint; echo up; sleep 600"
    assert "up" in slicerun.start("exec", *flags, "sh", "-c", script).stdout.readline()
    assert "spared 1" in slicerun("sync", *flags, "--delete").stderr
    assert (hosts[0].home / "project/checkpoint").exists()
