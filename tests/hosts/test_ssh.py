"""Launching over real OpenSSH."""

import json
import os
import shutil

import pytest

from processes import by_label
from sshd import make_key

SHOW = "import os; print(os.getcwd(), os.environ['RANK'], os.environ['MASTER_ADDR'])"


def write_everywhere(slicerun, hosts, name, text):
    slicerun.write(name, text)
    for host in hosts:
        host.write(f"project/{name}", text)


def copies(host):
    return [path.name for path in (host.home / ".cache/slicerun").iterdir()]


def test_each_host_runs_its_share_in_its_own_folder(slicerun, hosts):
    write_everywhere(slicerun, hosts, "train.py", SHOW)
    result = slicerun("launch", *hosts.flags, "--cpu", "--num_processes", 6, "train.py")
    assert by_label(result.stdout) == {
        # The alias host0 means nothing to the other hosts, so they get its address.
        f"w{rank // 2}.{rank % 2}": [f"{hosts[rank // 2].home}/project {rank} 127.0.0.2"]
        for rank in range(6)
    }


def test_slicerun_copies_itself_once_and_connections_are_reused(slicerun, hosts):
    for _ in range(3):
        slicerun("exec", *hosts.flags, "--", "true")
    assert [host.logins() for host in hosts] == [1, 1, 1]
    assert len(copies(hosts[0])) == 1
    assert (hosts[0].home / ".cache/slicerun").stat().st_mode & 0o077 == 0


def test_another_build_gets_a_folder_of_its_own(slicerun, hosts, tmp_path):
    slicerun("exec", *hosts.flags, "--", "true")
    prefix = os.path.dirname(os.path.dirname(slicerun.path))
    for part in "bin", "lib":
        shutil.copytree(f"{prefix}/{part}", tmp_path / "other" / part)
    with (tmp_path / "other/lib/slicerun/python/boot.py").open("a") as boot:
        boot.write("# changed\n")
    slicerun.path = str(tmp_path / "other/bin/slicerun")
    slicerun("exec", *hosts.flags, "--", "true")
    assert len(copies(hosts[0])) == 2


def test_the_copy_has_the_data_files_of_the_workers(slicerun, hosts, tmp_path):
    prefix = os.path.dirname(os.path.dirname(slicerun.path))
    for part in "bin", "lib":
        shutil.copytree(f"{prefix}/{part}", tmp_path / "other" / part)
    name = "lib/slicerun/python/slicerun/data.json"
    (tmp_path / "other" / name).write_text("[1]")
    slicerun.path = str(tmp_path / "other/bin/slicerun")
    slicerun("exec", *hosts.flags, "--", "true")
    (copy,) = (hosts[0].home / ".cache/slicerun").glob(f"*/{name}")
    assert (copy.read_text(), copy.stat().st_mode & 0o777) == ("[1]", 0o600)


def test_launches_that_race_to_copy_all_work(slicerun, hosts):
    jobs = [slicerun.start("exec", *hosts.flags, "--", "echo", "ran") for _ in range(6)]
    assert [job.communicate(timeout=120)[0] for job in jobs] == ["[w0-2] ran\n"] * 6
    assert all(len(copies(host)) == 1 for host in hosts)


def test_a_host_of_another_architecture_is_named(slicerun, hosts):
    hosts[1].write("bin/uname", "#!/bin/sh\necho Linux s390x\n").chmod(0o755)
    hosts[1].env["PATH"] = f"{hosts[1].home}/bin:/usr/bin:/bin"
    hosts[1].restart()
    result = slicerun("exec", *hosts.flags, "--", "touch", "ran", status=69)
    assert "worker 1 (host1): it is Linux s390x" in result.stderr
    assert not (hosts[0].home / "project/ran").exists()


def test_a_host_with_no_room_for_the_copy_says_so(slicerun, hosts):
    hosts[2].write(".cache", "a file")
    result = slicerun("exec", *hosts.flags, "--", "true", status=69)
    assert "worker 2 (host2): mkdir: " in result.stderr


def test_words_and_variables_arrive_unchanged(slicerun, hosts):
    words = [b"'\"", b"$(touch hit)`touch hit`", b"two\nlines", b"\xff\xfe", b"", b"*", b"-x"]
    code = "import os, sys; print([os.fsencode(a) for a in sys.argv[1:]], os.environb[b'ODD'])"
    write_everywhere(slicerun, hosts, "it's a.py", code)
    value = b" ".join(words)
    result = slicerun("launch", *hosts.flags, "--cpu", b"--env=ODD=" + value, "it's a.py", *words)
    assert by_label(result.stdout)["w2"] == [f"{words} {value}"]


def test_only_the_frameworks_settings_leave_this_machine(slicerun, hosts):
    env = {"XLA_FLAGS": "--some", "HF_TOKEN": "secret", "WANTED": "yes"}
    command = ("--no_python", "sh", "-c", "echo $XLA_FLAGS,$HF_TOKEN,$WANTED")
    result = slicerun("launch", *hosts.flags, "--cpu", "--env", "WANTED", *command, env=env)
    assert by_label(result.stdout)["w1"] == ["--some,,yes"]


def test_banners_and_noisy_shells_do_no_harm(slicerun, hosts):
    banner = hosts[0].write("banner", "Permission denied to strangers\n")
    noise = r"printf 'welcome\0\1\377'; seq 20000; echo complaint >&2"
    hosts[0].settings += [f"Banner {banner}", f'ForceCommand {noise}; eval "$SSH_ORIGINAL_COMMAND"']
    hosts[0].restart()
    result = slicerun("exec", *hosts.flags, "--", "echo", "clean")
    assert result.stdout == "[w0-2] clean\n"
    assert "complaint" not in result.stderr


@pytest.mark.parametrize(
    "setting", ["", "Host host2\n  StrictHostKeyChecking no\n  LogLevel QUIET\n"]
)
def test_a_changed_host_key_stops_the_launch(slicerun, hosts, setting):
    hosts.config.write_text(hosts.config.read_text() + setting)
    slicerun("exec", *hosts.flags, "--", "true")
    make_key(hosts[2].folder / "key")
    hosts[2].restart()
    result = slicerun("exec", *hosts.flags, "--", "touch", "ran", status=69)
    assert "worker 2 (host2): its host key has changed" in result.stderr
    assert not any((host.home / "project/ran").exists() for host in hosts)


def test_no_display_is_forwarded(slicerun, hosts):
    hosts[0].settings.append("X11Forwarding yes")
    hosts[0].restart()
    result = slicerun("exec", *hosts.flags, "--command", "echo x$DISPLAY", env={"DISPLAY": ":99"})
    assert result.stdout == "[w0-2] x\n"


def test_one_hosts_lax_setting_does_not_spread(slicerun, hosts):
    hosts.config.write_text(hosts.config.read_text() + "Host host0\n  StrictHostKeyChecking no\n")
    hosts.known_hosts.write_text("")
    result = slicerun("exec", *hosts.flags, "--", "true", status=69)
    assert "workers 1-2 (host1, host2): its host key is not known" in result.stderr


def test_an_open_connection_does_not_outlast_trust_in_its_key(slicerun, hosts):
    slicerun("exec", *hosts.flags, "--", "true")
    hosts.known_hosts.write_text("")
    result = slicerun("exec", *hosts.flags, "--", "true", status=69)
    assert "workers 0-2 (host0, host1, host2): its host key is not known" in result.stderr


def test_every_unreachable_host_is_named_with_its_reason(slicerun, hosts):
    hosts[0].stop()
    hosts[2].authorized_keys.write_text("")
    result = slicerun("exec", *hosts.flags, "--", "touch", "ran", status=69)
    assert "worker 0 (host0): the connection was refused" in result.stderr
    assert "worker 2 (host2): ssh says: Permission denied" in result.stderr
    assert not (hosts[1].home / "project/ran").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("print('old')", "train.py differs on worker 1 (host1) from the copy on this machine"),
        (None, "on worker 1 (host1): there is no script train.py"),
    ],
)
def test_nothing_starts_unless_every_host_has_the_same_script(slicerun, hosts, text, message):
    write_everywhere(slicerun, hosts, "train.py", "print('new')")
    (hosts[1].home / "project/train.py").unlink()
    if text:
        hosts[1].write("project/train.py", text)
    result = slicerun("launch", *hosts.flags, "--cpu", "train.py", status=2)
    assert message in result.stderr
    assert "--sync" in result.stderr
    assert result.stdout == ""


def test_the_hosts_say_which_tpu_they_have_and_the_script_need_not_be_here(slicerun, hosts):
    hosts.all.pop().stop()
    for host in hosts:
        host.env.update(TPU_ACCELERATOR_TYPE="v4-16", TPU_VISIBLE_CHIPS="3")
        host.restart()
        host.write("project/train.py", "import os\nif False: xmp.spawn()\nprint(dict(os.environ))")
    result = slicerun("launch", *hosts.flags, "train.py")
    assert "v4-16 (8 devices on 2 hosts): 2 processes, one per host" in result.stderr
    assert "overriding TPU_VISIBLE_CHIPS" in result.stderr
    assert "'TPU_WORKER_HOSTNAMES': '127.0.0.2,127.0.0.3'" in result.stdout
    assert "TPU_VISIBLE_CHIPS" not in result.stdout


@pytest.mark.parametrize(
    "text",
    [b"a\nme@b\n", b"\xef\xbb\xbf# pod\r\na slots=4\r\n\r\n  me@b  # last\r\n", b"a\rme@b"],
)
def test_host_files_as_people_save_them(slicerun, text):
    flags = ("--hostfile", slicerun.write("hosts", text), "--cpu", "--no_python", "true")
    plan = json.loads(slicerun("launch", "--dry-run", "--json", *flags).stdout)
    assert [process["host"] for process in plan["processes"]] == ["a", "b"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"a\n-oProxyCommand=x\n", "hosts:2: the host name '-oProxyCommand=x' starts with '-'"),
        (b"-l@a\n", "hosts:1: '-l@a' does not start with a user's name"),
        (b"a\nb;c\n", "hosts:2: 'b;c' is not a host name"),
        (b"a b\n", "hosts:1: expected one host on a line"),
        (b"a\na\n", "hosts:2: a is named twice"),
        (b"# nothing\n", "names no host"),
        (b"a\nA\n", "hosts:2: A is named twice"),
        ("a\n".encode("utf-32"), "is not text in UTF-8 or UTF-16"),
    ],
)
def test_bad_host_files(slicerun, text, message):
    flags = ("--hostfile", slicerun.write("hosts", text), "--dry-run")
    assert message in slicerun("exec", *flags, "--", "true", status=2).stderr
