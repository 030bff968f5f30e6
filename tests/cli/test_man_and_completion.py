"""The man pages and completions of `cmake --install`, in the real man, bash and zsh."""

import re
import subprocess
from pathlib import Path

import pytest

from terminal import Terminal

SHELLS = {
    "bash": (["--norc", "-i"], "source {share}/bash-completion/completions/slicerun"),
    "zsh": (
        ["-f", "-i"],
        "fpath=({share}/zsh/site-functions $fpath); autoload compinit; compinit -u -D",
    ),
}

# What is typed before Tab, and what the line then is.
COMPLETIONS = {
    "esti": "estimate-memory",
    "help topo": "help topology",
    "launch --hang-w": "launch --hang-warning",
    "launch --num-p": "launch --num_processes",
    "launch --shard fs": "launch --shard fsdp",
    "launch --shard=op": "launch --shard=optimizer",
    "launch --virtual v4-8 --quiet --det": "launch --virtual v4-8 --quiet --detach",
    "launch --inject lose:1@5 --det": "launch --inject lose:1@5 --detach",
    "launch --virtual v4-8 tra": "launch --virtual v4-8 train.py",
    "launch --config_file tra": "launch --config_file train.py",
    "launch train.py --det": "launch train.py --det",  # the script's own flags
    "tpu-config --no-f": "tpu-config --no-fold",
    "logs --no-f": "logs --no-f",  # another command's flag
    "config upd": "config update",
}


@pytest.fixture
def prefix(slicerun):
    prefix = slicerun.folder / "prefix"
    build = Path(slicerun.path).parents[1]
    subprocess.run(["cmake", "--install", build, "--prefix", prefix], check=True)
    return prefix


def test_each_command_has_a_page_that_says_what_its_help_does(slicerun, prefix):
    def man(page):
        # man finds the pages from PATH alone.
        env = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "100"}
        shown = subprocess.run(["man", "--warnings", page], env=env, capture_output=True, text=True)
        assert (shown.returncode, shown.stderr) == (0, "")
        return "".join(shown.stdout.split())

    commands = re.findall(r"^  (\S+) ", slicerun("--help").stdout, re.MULTILINE)
    assert len(list((prefix / "share/man/man1").iterdir())) == len(commands) + 1 > 13
    overview = man("slicerun")
    for command in commands:
        assert f"slicerun-{command}(1)" in overview
        page = man(f"slicerun-{command}")
        for paragraph in slicerun(command, "--help").stdout.replace("Usage:", "").split("\n\n"):
            assert "".join(paragraph.split()) in page


def test_pages_need_a_folder(slicerun):
    for folder in [], ["absent"]:
        assert "the folder to write" in slicerun("help", "--man", *folder, status=2).stderr


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes(slicerun, prefix, shell):
    flags, setup = SHELLS[shell]
    slicerun.write("train.py", "")
    lines = slicerun.folder / "lines"
    slicerun.path = shell
    env = {"PS1": "ready> ", "TERM": "xterm", "HOME": str(slicerun.folder)}
    with Terminal(slicerun, *flags, size=(200, 400), env=env) as terminal:
        terminal.answer("ready> ", setup.format(share=prefix / "share"))
        terminal.answer("ready> ", 'slicerun() { echo "$*" >> lines; echo RAN$((1+1)); }')
        for typed in COMPLETIONS:
            terminal.answer("ready> ", f"slicerun {typed}\t")
            terminal.expect("RAN2")
    completed = [line.rstrip("=") for line in lines.read_text().splitlines()]
    assert dict(zip(COMPLETIONS, completed, strict=True)) == COMPLETIONS
