"""`slicerun exec`, and Accelerate's `tpu-config`."""

import re

from processes import read_lines

POD = ("exec", "--virtual", "v4-32")
HOST = "$SLICERUN_HOST_INDEX"


def test_hosts_with_equal_output_are_folded(slicerun):
    command = f"echo same; [ {HOST} = 2 ] && echo odd; echo note >&2"
    result = slicerun(*POD, "--command", command)
    assert result.stdout == "[w0-1,3] same\n[w2] same\n[w2] odd\n"
    assert "[w0-3] note\n" in result.stderr


def test_every_host_runs_to_its_end_and_is_reported(slicerun):
    command = (
        f"[ {HOST} = 1 ] && exit 3; [ {HOST} = 2 ] && sleep 0.2 && kill $$; sleep 0.3; echo end"
    )
    result = slicerun(*POD, "--command", command, status=3)
    assert result.stdout == "[w0,3] end\n"
    assert re.findall(r"slicerun: workers? (\S+) \(.*?\): (.*)", result.stderr) == [
        ("0,3", "exited with status 0"),
        ("1", "exited with status 3"),
        ("2", "was killed by SIGTERM (signal 15)"),
    ]


def test_a_long_command_shows_its_output_before_it_ends(slicerun):
    job = slicerun.start(*POD, "--command", r"printf 'early\n\r50%%'; sleep 900")
    assert read_lines(job, 2) == ["[w0-3] early\n", "[w0-3] 50%\n"]


def test_no_fold(slicerun):
    result = slicerun(*POD, "--no-fold", "--", "echo", "a")
    assert sorted(result.stdout.splitlines()) == [f"[w{host}] a" for host in range(4)]


def test_commands_share_a_shell_and_stop_at_a_failure(slicerun):
    commands = ("--command", "A=1 # comment", "echo $A", "--command", "exit 4", "echo never")
    assert slicerun(*POD, *commands, status=4).stdout == "[w0-3] 1\n"


def test_the_configs_commands_and_variables(slicerun):
    config = slicerun.write("c.yaml", "commands: [echo $A, echo two]\ntpu_env: ['A=a b']\n")
    flags = ("tpu-config", "--virtual", "v4-16", "--config_file", config)
    assert slicerun(*flags).stdout == "[w0-1] a b\n[w0-1] two\n"
    assert slicerun(*flags, "--command", "echo flag").stdout == "[w0-1] flag\n"
    slicerun.write(
        "setup.sh", "\ufeff#!/bin/bash\r\nfor w in one two\r\n\r\ndo echo $w # it\r\ndone\r\n"
    )
    config.write_text("command_file: setup.sh\ncommands: [echo listed]\n")
    assert slicerun(*flags).stdout == "[w0-1] one\n[w0-1] two\n"


def test_a_command_file_stops_at_its_first_failure(slicerun):
    file = slicerun.write("setup.sh", "echo one\n(exit 4)\necho never\n")
    assert slicerun(*POD, "--command_file", file, status=4).stdout == "[w0-3] one\n"


def test_debug_prints_the_commands_and_asks_nobody(slicerun):
    config = slicerun.write("c.yaml", "tpu_name: pod\ntpu_zone: moon-1\ntpu_use_sudo: true\n")
    flags = ("--config_file", config, "--install_accelerate", "--accelerate_version", "1.2;")
    result = slicerun("tpu-config", *flags, "--debug", "--command", "touch ran", env={"PATH": ""})
    assert result.stdout == (
        "Would run on every host of pod in moon-1, with sudo:\n"
        "  pip install 'accelerate==1.2;'\n  touch ran\n"
    )
    assert not (slicerun.folder / "ran").exists()


def test_a_failure_over_ssh_is_the_exit_status(slicerun, hosts):
    hosts[1].write("project/broken", "")
    result = slicerun("exec", *hosts.flags, "--", "test", "!", "-e", "broken", status=1)
    assert "workers 0,2 (host0, host2): exited with status 0" in result.stderr
    assert "worker 1 (host1): exited with status 1" in result.stderr
