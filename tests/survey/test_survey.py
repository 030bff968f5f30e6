"""A survey only reads, takes as long as it needs, and is taken again for each restart."""

import json
import sys

from processes import by_label


def test_a_slow_python_is_no_lost_host(slicerun, hosts):
    python = slicerun.write("slow", f'#!/bin/sh\nsleep 2\nexec {sys.executable} "$@"\n')
    python.chmod(0o755)
    flags = *hosts.flags, "--cpu", "--host-timeout", 1.5, "--python", python
    assert slicerun("launch", *flags, "-m", "this").stdout.count("The Zen of Python") == 3


def test_a_dry_run_looks_in_the_workdir(slicerun):
    slicerun.write("sub/train.py", "import jax")
    result = slicerun("launch", "--virtual", "v4-8", "--dry-run", "--workdir", "sub", "train.py")
    assert "for JAX" in result.stderr
    assert f"PWD={slicerun.folder}/sub" in result.stdout


def test_a_dry_run_changes_nothing_and_shows_all_that_a_process_gets(slicerun):
    slicerun.write("show.py", "import json, os; print(json.dumps(dict(os.environ)))")
    pod = "--virtual", "v5e-1"
    plan = json.loads(slicerun("launch", *pod, "--dry-run", "--json", "show.py").stdout)
    assert not (slicerun.folder / ".cache").exists()
    planned = plan["processes"][0]["env"]
    got = json.loads(slicerun("launch", *pod, "show.py").stdout)
    of_the_host = json.loads(slicerun("exec", *pod, "--", sys.executable, "show.py").stdout)
    assert not set(got) - set(of_the_host) - set(planned) - {"SLICERUN_STATUS_FD"}
    assert got["SLICERUN_COMPILE_CACHE"] == planned["SLICERUN_COMPILE_CACHE"]


def test_a_restart_finds_its_hosts_and_plans_again(slicerun, hosts):
    hostfile = slicerun.write("hostfile", "host0\n")
    script = 'echo "$WORLD_SIZE in $HOME"; [ $TORCHELASTIC_RESTART_COUNT = 1 ] && exit; '
    script += f"printf 'host1\\nhost2\\n' > {hostfile}; exit 1"
    flags = "--hostfile", hostfile, "--ssh-config", hosts.config, "--cpu", "--max_restarts", 1
    output = slicerun("launch", *flags, "--no_python", "sh", "-c", script).stdout
    first, _, second = output.partition("\n")
    assert first == f"1 in {hosts[0].home}"
    assert sorted(by_label(second).values()) == [[f"2 in {hosts[n].home}"] for n in (1, 2)]


def test_a_restart_repeats_no_warning(slicerun):
    flags = "--env", "XRT_WORKERS=x", "--max_restarts", 1
    result = slicerun("launch", *flags, "--no_python", "false", status=1)
    assert result.stderr.count("exited with status 1") == 2
    assert result.stderr.count("XRT is asked for") == 1
