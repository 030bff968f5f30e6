"""Sending a folder to real sshd hosts."""

import contextlib
import filecmp
import os
import random
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from processes import by_label, read_until, wait_until

HOST_PROGRAMS = "sh", "uname", "tar", "mkdir", "mktemp", "mv", "rm"
SCRATCH = ".slicerun-sync-*"


def path_with(folder, *programs):
    folder.mkdir()
    for program in programs:
        (folder / program).symlink_to(shutil.which(program))
    return str(folder)


def before_each_login(host, text):
    host.settings.append(f'ForceCommand {text}; eval "$SSH_ORIGINAL_COMMAND"')
    host.restart()


def around_the_receiver(host, before="", after=""):
    pipeline = f'{before} eval "$SSH_ORIGINAL_COMMAND" {after}'
    before_each_login(host, f'case "$SSH_ORIGINAL_COMMAND" in *receive*) {pipeline}; exit;; esac')


@pytest.fixture
def host(hosts):
    """Leaves only one."""
    while len(hosts.all) > 1:
        hosts.all.pop().stop()
    return hosts[0]


def contents(folder):
    """{path: a link's target, or a file's bytes and whether it may be run}"""
    return {
        str(path.relative_to(folder)): os.readlink(path)
        if path.is_symlink()
        else (path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for path in folder.rglob("*")
        if path.is_symlink() or not path.is_dir()
    }


def git(slicerun, *words, folder=None):
    env = {**slicerun.env, "PATH": os.environ["PATH"]}
    result = subprocess.run(
        ["git", *words], cwd=folder or slicerun.folder, env=env, check=True, capture_output=True
    )
    return os.fsdecode(result.stdout)


def listed_by_git(slicerun):
    return set(git(slicerun, "ls-files", "-zco", "--exclude-standard").split("\0")[:-1])


def write_large(slicerun, name, size):
    with (slicerun.folder / name).open("wb") as file:
        file.truncate(size)


def test_every_kind_of_file_and_name_arrives(slicerun, hosts):
    names = ["a b", "two\nlines", "-rf", "'\"", "$(touch hit)", "#x", ";x", "*", "a\\b", "\udcff"]
    for name in names:
        slicerun.write(name, os.fsencode(name))
        slicerun.write(f"deep/{name}/{name}", "")
    slicerun.write("run.sh", "#!/bin/sh\n").chmod(0o755)
    slicerun.write("secret", "key").chmod(0o600)
    slicerun.write("weights", random.Random(1).randbytes(3_000_001))
    for name, target in ("to-folder", "deep"), ("dangling", "../nowhere"), ("to-root", "/"):
        (slicerun.folder / name).symlink_to(target)
    expected = contents(slicerun.folder)
    os.mkfifo(slicerun.folder / "fifo")

    result = slicerun("sync", *hosts.flags)
    assert "workers 0-2 (host0, host1, host2): sent 26 files (2.86M) to ~/project" in result.stderr
    for host in hosts:
        assert contents(host.home / "project") == expected
        assert (host.home / "project/secret").stat().st_mode & 0o077 == 0
        assert not list((host.home / "project").glob(SCRATCH))
        assert host.logins() == 1
    assert not list(slicerun.folder.glob(SCRATCH))


def test_only_changes_are_sent_and_each_replaces_its_file(slicerun, hosts):
    for name in "same", "edited", "tool":
        slicerun.write(name, "old")
    slicerun("sync", *hosts.flags)
    assert "host2): ~/project is up to date" in slicerun("sync", *hosts.flags).stderr

    there = hosts[0].home / "project"
    untouched, replaced = (there / "same").stat(), (there / "edited").stat()
    times = (slicerun.folder / "edited").stat()
    os.utime(slicerun.write("edited", "new"), ns=(times.st_atime_ns, times.st_mtime_ns))
    (slicerun.folder / "tool").chmod(0o755)
    hosts[2].write("project/same", "odd")
    with (there / "edited").open() as reader:
        result = slicerun("sync", *hosts.flags)
        assert reader.read() == "old"
    assert "workers 0-1 (host0, host1): sent 2 files" in result.stderr
    assert "worker 2 (host2): sent 3 files" in result.stderr
    assert all(contents(host.home / "project") == contents(slicerun.folder) for host in hosts)
    assert (there / "same").stat().st_ino == untouched.st_ino
    # Or Python would go on using the old file's bytecode.
    assert int((there / "edited").stat().st_mtime) > int(replaced.st_mtime)


def test_only_the_difference_is_sent(slicerun, hosts, host):
    data = random.Random(1).randbytes(4 << 20)
    there = host.home / "project/weights"
    there.write_bytes(data)
    around_the_receiver(host, before=f"tee {hosts.folder}/sent |")
    edited = data[:300_000] + b"edit" + data[300_004:]
    for new, most in (data + b"more", 4096), (edited, 140_000), (edited[: 1 << 20], 4096):
        slicerun.write("weights", new)
        slicerun("sync", *hosts.flags)
        assert 0 < (hosts.folder / "sent").stat().st_size < most
        assert there.read_bytes() == new


def test_a_bare_host_or_a_noisy_one_still_gets_the_files(slicerun, hosts):
    hosts[1].env["PATH"] = path_with(hosts.folder / "bin", *HOST_PROGRAMS)
    hosts[1].restart()
    before_each_login(hosts[2], "echo welcome")
    slicerun.write("a/b", "text")
    result = slicerun("sync", *hosts.flags)
    assert re.search(r"workers 0-2 .*: sent 1 file .* ~/project\n", result.stderr)
    assert all(contents(host.home / "project") == {"a/b": (b"text", False)} for host in hosts)


RULES = {
    "../.gitignore": "*.log\n/project/top\nproject/a/parent\n",
    "../.git/info/exclude": "excluded\n",
    "../.config/git/ignore": "*.swp\n",
    ".gitignore": "\ufeffbom\r\n#note\n\\#hash\n\\!bang\ntrailing  \nspace\\ \nbuild/\n"
    "!build/kept\n/root\n**/any/depth\nall/**\n!all/kept\nx/**/y\n"
    "[a-c]?.o\n[!a].k\n!keep.log\nstar/*.c\n",
    "a/.gitignore": "!*.log\n/local\nb/*\n!b/kept\n",
    "venv/.gitignore": "*\n",
}
NAMES = (
    "bom|#note|#hash|!bang|trailing|space |space|build/kept|build/forced|a/build|root|a/root|"
    "any/depth|a/c/any/depth/f|all/f|all/kept|all/d/kept|x/y|x/1/2/y|x/z|a1.o|d1.o|a.k|b.k|"
    "keep.log|run.log|forced.log|a/run.log|star/f.c|star/d/f.c|top|a/top|a/parent|a/local|"
    "a/c/local|a/b/f|a/b/kept|venv/python|excluded|f.swp"
)


@pytest.mark.parametrize("has_git", [True, False])
def test_a_repository_sends_what_git_lists(slicerun, hosts, host, has_git):
    git(slicerun, "init", "..")
    for name, text in {**RULES, **dict.fromkeys([*NAMES.split("|"), "removed"], "")}.items():
        slicerun.write(name, text)
    git(slicerun, "add", "-f", "forced.log", "build/forced", "removed", "../.gitignore")
    (slicerun.folder / "removed").unlink()
    env = {} if has_git else {"PATH": path_with(hosts.folder / "bin", "ssh")}
    result = slicerun("sync", *hosts.flags, env=env)
    assert ("no ignored file there is sent" in result.stderr) != has_git
    expected = listed_by_git(slicerun) - {"removed"}
    assert {"forced.log", "a/run.log"} < expected
    expected -= set() if has_git else {"forced.log", "build/forced"}
    assert contents(host.home / "project").keys() == expected


def test_random_rules_outside_a_repository_match_as_in_git(slicerun, hosts, host):
    rng = random.Random(2)
    parts = "a", "b", "ab", "*", "**", "?", "a*", "*b", "[ab]", "[!a]*"
    for case in range(150):
        for _ in range(12):
            folders = rng.choices(["a", "b", "ab"], k=rng.randrange(4))
            slicerun.write("/".join([str(case), *folders, rng.choice(["c", "ac", "cb"])]), "")
        for folder in "", "a/":
            rules = [
                rng.choice(["", "", "!", "/", "!/"])
                + "/".join(rng.choices(parts, k=rng.randint(1, 3)))
                + rng.choice(["", "", "/"])
                for _ in range(3)
            ]
            slicerun.write(f"{case}/{folder}.gitignore", "\n".join(rules))
    slicerun("sync", *hosts.flags)
    git(slicerun, "init")
    assert contents(host.home / "project").keys() == listed_by_git(slicerun)


@pytest.mark.parametrize("programs", [("ssh", "git"), ("ssh",)])
def test_a_repository_within_another_has_its_own_rules(slicerun, hosts, host, programs):
    for name in "lib/a.log", "lib/a.tmp", "lib/forced.tmp", "a.log", "was-folder/a":
        slicerun.write(name, "")
    slicerun.write(".gitignore", "*.log")
    slicerun.write("lib/.gitignore", "*.tmp")
    git(slicerun, "init")
    git(slicerun, "add", "was-folder")
    git(slicerun, "init", "lib")
    git(slicerun, "-C", "lib", "add", "-f", "forced.tmp")
    (slicerun.folder / "was-folder").rename(slicerun.folder / "moved")
    (slicerun.folder / "was-folder").symlink_to("moved")
    slicerun("sync", *hosts.flags, env={"PATH": path_with(hosts.folder / "bin", *programs)})
    assert contents(host.home / "project").keys() == {
        *(".gitignore", "moved/a", "was-folder"),
        *("lib/.gitignore", "lib/a.log"),
        *(["lib/forced.tmp"] if "git" in programs else []),
    }


def test_only_delete_deletes_and_it_spares_what_is_ignored(slicerun, hosts, host):
    git(slicerun, "init", "..")
    slicerun.write("../.gitignore", "*.ckpt")
    slicerun.write(".gitignore", "runs/\ndata/")
    spared = "old/1.ckpt", "runs/log", ".git/HEAD", "clone/.git/HEAD", "clone/f", "venv/python"
    stale = "stale", "old/stale", "gone/deep/stale"
    for name in *spared, *stale:
        host.write(f"project/{name}", "")
    host.write("project/venv/.gitignore", "*")
    outside = host.write("outside/data", "")
    there = host.home / "project"
    (there / "link").symlink_to(outside.parent)
    (there / "data").symlink_to(outside.parent)
    spared += "data", "venv/.gitignore"
    slicerun("sync", *hosts.flags)
    before = contents(there)
    assert before.keys() > {*spared, *stale, "link"}

    slicerun.write("new\nname", "")
    assert slicerun("sync", *hosts.flags, "--delete", "--dry-run").stdout.splitlines() == [
        "worker 0 (host0):",
        *(f"  delete {name}" for name in ("gone/", "gone/deep/", "gone/deep/stale", "link")),
        *("  delete old/stale", "  delete stale", '  send "new\\u000aname"'),
    ]
    assert contents(there) == before
    assert "and deleted 6" in slicerun("sync", *hosts.flags, "--delete").stderr
    assert "up to date" in slicerun("sync", *hosts.flags, "--delete").stderr
    assert contents(there).keys() == {*spared, ".gitignore", "new\nname"}
    assert outside.exists()
    assert not (there / "gone").exists()


def test_something_of_another_kind_is_replaced_only_with_delete(slicerun, hosts):
    slicerun.write("file", "new")
    slicerun.write("folder/file", "new")
    hosts[0].write("project/file/inner", "")
    hosts[1].write("project/folder", "")
    outside = hosts[2].write("outside/file", "old")
    (hosts[2].home / "project/folder").symlink_to(outside.parent)
    (hosts[2].home / "project/file").symlink_to(outside)
    before = [contents(host.home / "project") for host in hosts]
    result = slicerun("sync", *hosts.flags, status=1)
    assert "worker 0 (host0): file is a folder there and a file here" in result.stderr
    assert "worker 1 (host1): folder is a file there and a folder here" in result.stderr
    assert "worker 2 (host2): folder is a symbolic link there and a folder here" in result.stderr
    assert [contents(host.home / "project") for host in hosts] == before

    slicerun("sync", *hosts.flags, "--delete")
    assert all(contents(host.home / "project") == contents(slicerun.folder) for host in hosts)
    assert outside.read_text() == "old"


def test_a_folder_that_holds_ignored_files_is_never_replaced(slicerun, hosts, host):
    slicerun.write(".gitignore", "*.ckpt")
    slicerun.write("out", "")
    checkpoint = host.write("project/out/1.ckpt", "")
    assert "spares ignored files" in slicerun("sync", *hosts.flags, "--delete", status=1).stderr
    assert checkpoint.exists()


def test_a_folder_of_any_name_is_made_and_the_job_runs_in_it(slicerun, hosts):
    name = "-it's $(touch hit) *\n\udcff"
    slicerun.write("where.py", "import os; print(ascii(os.getcwd()))")
    workdir = ("--workdir", f"~/new/{name}")
    assert "would send 1 file" in slicerun("sync", *hosts.flags, *workdir, "--dry-run").stderr
    assert not (hosts[0].home / "new").exists()
    result = slicerun("launch", *hosts.flags, *workdir, "--cpu", "--sync", "where.py")
    assert by_label(result.stdout)["w1"] == [ascii(f"{hosts[1].home}/new/{name}")]


def test_a_detached_job_gets_the_new_script(slicerun, hosts, host):
    slicerun.write("train.py", "print('new')")
    host.write("project/train.py", "print('old')")
    job = slicerun("launch", *hosts.flags, "--cpu", "--sync", "--detach", "train.py").stdout
    assert "new" in slicerun("logs", "-f", job.strip()).stdout


def test_hosts_that_see_the_source_itself_leave_it_alone(slicerun, hosts):
    inode = slicerun.write("src/train.py", "").stat().st_ino
    (hosts[1].home / "project").rmdir()
    result = slicerun("exec", *hosts.flags, "--sync", "--delete", "--", "ls")
    assert f"worker 1 (host1): {slicerun.folder} is this very folder" in result.stderr
    assert result.stdout == "[w0-2] src\n"
    for workdir in slicerun.folder / "src", slicerun.folder.parent:
        result = slicerun("sync", *hosts.flags, "--delete", "--workdir", workdir, status=1)
        assert "overlaps the folder that is being sent" in result.stderr
    assert (slicerun.folder / "src/train.py").stat().st_ino == inode


def test_syncs_that_race_into_one_shared_folder_all_work(slicerun, hosts):
    shared = hosts.folder / "shared"
    for number in range(40):
        slicerun.write(f"{number % 5}/{number}", random.Random(number).randbytes(50_000))
        hosts[0].write(shared / f"stale/{number % 5}/{number}", "")
    flags = (*hosts.flags, "--workdir", shared, "--delete")
    for sync in [slicerun.start("sync", *flags) for _ in range(3)]:
        messages = sync.communicate(timeout=120)[1]
        assert sync.returncode == 0, messages
    assert contents(shared) == contents(slicerun.folder)


def test_refusals(slicerun, hosts, host):
    home = slicerun.folder.parent
    assert "no file to send" in slicerun("sync", *hosts.flags, "--delete", status=2).stderr
    slicerun.write("train.py", "")
    assert "all of the home folder" in slicerun("sync", *hosts.flags, cwd=home, status=2).stderr
    assert "all of /" in slicerun("sync", *hosts.flags, cwd="/", status=2).stderr
    assert "takes no 'src'" in slicerun("sync", *hosts.flags, "src", status=2).stderr
    assert "needs --sync" in slicerun("exec", *hosts.flags, "--delete", "true", status=2).stderr
    result = slicerun("sync", *hosts.flags, "--workdir", "~", "--delete", status=1)
    assert "holds the home folder" in result.stderr
    slicerun("sync", *hosts.flags, "--workdir", "~/copy", cwd=home)
    assert (host.home / "copy/project/train.py").exists()


@pytest.mark.parametrize("flags", [(), ("--virtual", "v4-16")])
def test_this_machine_needs_nothing_sent(slicerun, flags):
    assert "nothing to send" in slicerun("sync", *flags).stderr


def test_a_host_that_cannot_store_a_file_is_named_and_keeps_the_old_ones(slicerun, hosts):
    for name in "a", "large":
        slicerun.write(name, "old")
    slicerun("sync", *hosts.flags)
    before = contents(slicerun.folder)
    before_each_login(hosts[1], "ulimit -f 1024")
    slicerun.write("a", "new")
    write_large(slicerun, "large", 8 << 20)
    result = slicerun("exec", *hosts.flags, "--sync", "--", "echo", "ran", status=1)
    assert "cannot sync worker 1 (host1): cannot write large: File too large" in result.stderr
    assert "workers 0,2 (host0, host2): sent 2 files" in result.stderr
    assert result.stdout == ""
    assert contents(hosts[1].home / "project") == before


def test_a_large_file_takes_little_memory(slicerun, hosts, host):
    write_large(slicerun, "large", 200 << 20)
    env = {"MARK": hosts.mark, "ASAN_OPTIONS": "quarantine_size_mb=1"}  # else freed memory counts
    sync = slicerun.start("sync", *hosts.flags, env=env)
    peak_kb = 0
    while sync.poll() is None:
        for pid in hosts.processes():
            with contextlib.suppress(OSError, TypeError):
                status = Path(f"/proc/{pid}/status").read_text()
                peak_kb = max(peak_kb, int(re.search(r"VmHWM:\s*(\d+)", status)[1]))
        time.sleep(0.05)
    assert filecmp.cmp(slicerun.folder / "large", host.home / "project/large", shallow=False)
    assert 0 < peak_kb < 100 << 10
    (host.home / "project/large").unlink()


def test_something_huge_is_announced(slicerun, hosts):
    write_large(slicerun, "data.bin", 1 << 30)
    slicerun.write("small", "x")
    result = slicerun("sync", *hosts.flags, "--dry-run")
    assert result.stderr.count("the largest files are data.bin (1.00G), small (1B)") == 1


def start_slow_sync(slicerun, hosts, command, *flags):
    """Returns once the first host has made its plan, which is held back until `gate` is gone."""
    gate = hosts[0].write("gate", "")
    wait = f"touch {gate}.reached; while [ -e {gate} ]; do sleep 0.05; done"
    marker_and_a_byte = "dd bs=1 count=19 2>/dev/null"
    around_the_receiver(hosts[0], after=f"| ({marker_and_a_byte}; {wait}; cat)")
    slicerun.write("train.py", "")
    sync = slicerun.start(command, *hosts.flags, *flags)
    wait_until(Path(f"{gate}.reached").exists)
    return sync, gate


def test_a_sync_may_take_longer_than_the_host_timeout(slicerun, hosts):
    sync, gate = start_slow_sync(slicerun, hosts, "exec", "--host-timeout", 2, "--sync", "ls")
    with pytest.raises(subprocess.TimeoutExpired):
        sync.wait(3)
    gate.unlink()
    assert sync.communicate(timeout=60)[0] == "[w0-2] train.py\n"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_an_interrupted_sync_leaves_nothing_on_the_host(slicerun, hosts, host, number, status):
    sync, gate = start_slow_sync(slicerun, hosts, "sync")
    sync.send_signal(number)
    assert sync.wait(30) == status
    gate.unlink()
    wait_until(lambda: not hosts.processes())
    assert not list((host.home / "project").iterdir())


def test_a_host_lost_on_the_way_is_named(slicerun, hosts):
    sync, _ = start_slow_sync(slicerun, hosts, "sync")
    hosts[0].stop()
    messages = sync.communicate(timeout=60)[1]
    assert sync.returncode == 69
    assert "cannot sync worker 0 (host0): " in messages
    assert (hosts[2].home / "project/train.py").exists()


def test_delete_spares_what_slicerun_keeps_there(slicerun, hosts, host):
    there = host.home / "project"
    (there / "cache").mkdir()
    (host.home / ".cache").symlink_to(there / "cache")
    host.env["XDG_STATE_HOME"] = str(there / "state")
    host.restart()
    record = "logs/20260131-235959-a3f9/job.json"
    own = record, "state/slicerun/jobs/x", "other/slicerun/compiled-1/jax-0"
    for name in *own, "logs/stale", "cache/stale":
        host.write(f"project/{name}", "the host's")
    slicerun.write(record, "the launcher's")
    slicerun.write("train.py", "")
    assert "and deleted 2\n" in slicerun("sync", *hosts.flags, "--delete").stderr
    assert all((there / name).read_text() == "the host's" for name in own)
    assert list(there.glob("cache/slicerun/*/bin/slicerun"))
    result = slicerun("sync", *hosts.flags, "--delete", "--workdir", "~/.cache/slicerun", status=1)
    assert "which is slicerun's own" in result.stderr


def test_delete_spares_what_a_running_job_uses(slicerun, hosts, host):
    there = host.home / "project"
    used = "old.sh", "shards/0", "shards/deep/1", "named/f", "src/open"
    for name in *used, "stale", "src/stale", "gone/stale":
        host.write(f"project/{name}", "")
    (there / "disk").symlink_to(host.write("disk/f", "").parent)
    script = "exec 3<shards/0 4<src/open 5<disk/f; mkdir out; : >out/ckpt; echo up; sleep 600"
    host.write("project/old.sh", script)
    slicerun.write("src/train.py", "")
    slicerun("sync", *hosts.flags)
    time.sleep(0.05)  # a process's start is known to a hundredth of a second
    job = slicerun.start("launch", *hosts.flags, "--cpu", "--no_python", "sh", "old.sh", "-d=named")
    assert "up" in job.stdout.readline()
    assert "and deleted 4; spared 6 that" in slicerun("sync", *hosts.flags, "--delete").stderr
    assert contents(there).keys() == {*used, "disk", "out/ckpt", "src/train.py"}
    job.send_signal(signal.SIGINT)
    job.communicate(timeout=60)
    slicerun("sync", *hosts.flags, "--delete")
    assert contents(there).keys() == {"src/train.py"}


def test_delete_spares_what_a_job_is_told_of_in_any_way(slicerun, hosts, host):
    there = host.home / "project"
    used = "out/step-1", "shards/0", "vendor/lib.py", "linked/f", "tilde/f"
    for name in *used, "stale":
        host.write(f"project/{name}", "")
    (host.home / "link").symlink_to(there)
    (host.home / "beside").mkdir()
    slicerun.write("out/README", "")
    flags = "--cpu", "--workdir", "beside", "--env", f"PYTHONPATH=/opt:{there}/vendor"
    named = f"--out={there}/out", "../project/shards", "../link/linked", "~/project/tilde", there
    words = "--no_python", "sh", "-c", "echo up; sleep 600; :", *named
    job = slicerun.start("launch", *hosts.flags, *flags, *words)
    assert "up" in job.stdout.readline()
    slicerun("sync", *hosts.flags, "--delete")
    assert contents(there).keys() == {*used, "out/README"}


def test_delete_spares_a_checkpoint_through_a_restart(slicerun, hosts, host):
    script = "[ -e restarted ] && { echo up; exec sleep 600; }; : >checkpoint; exit 3"
    slicerun.write("restarted", "")
    flags = "--cpu", "--max_restarts", 9, "--no_python"
    job = slicerun.start("launch", *hosts.flags, *flags, "sh", "-c", script)
    read_until(job, "restart 1 of")
    job.send_signal(signal.SIGSTOP)  # in the pause
    slicerun("sync", *hosts.flags, "--delete")
    assert (host.home / "project/checkpoint").exists()
    job.send_signal(signal.SIGCONT)
    assert "up" in job.stdout.readline()
    slicerun("sync", *hosts.flags, "--delete")
    assert (host.home / "project/checkpoint").exists()


def test_delete_spares_a_file_that_was_opened_after_the_plan(slicerun, hosts, host):
    log = host.write("project/log", "")
    sync, gate = start_slow_sync(slicerun, hosts, "sync", "--delete")
    with log.open():
        gate.unlink()
        assert "~/project; spared 1 that" in sync.communicate(timeout=60)[1]
    assert log.exists()


def test_files_that_vanish_at_either_end_fail_nothing(slicerun, hosts, host):
    data = random.Random(1).randbytes(1 << 19)
    there = host.home / "project"
    (there / "weights").write_bytes(data)
    slicerun.write("weights", data + b"more")
    host.write("project/gone", "old")
    stale = host.write("project/stale", "")
    gone, replaced = slicerun.write("gone", "new"), slicerun.write("replaced", "")
    inner = slicerun.write("folder/inner", "")
    sync, gate = start_slow_sync(slicerun, hosts, "sync", "--delete")
    for path in gone, replaced, inner, stale, there / "weights":
        path.unlink()
    inner.parent.rmdir()
    replaced.mkdir()
    gate.unlink()
    messages = sync.communicate(timeout=60)[1]
    assert sync.returncode == 0, messages
    assert "sent 2 files" in messages
    assert contents(there) == {**contents(slicerun.folder), "gone": (b"old", False)}
