"""What a job prints, and what it keeps."""

import sys
import time
from pathlib import Path

from processes import by_label, read_lines, wait_until
from terminal import Screen

FOUR = ("launch", "--virtual", "v4-8", "--no_python")


def python(code):
    return sys.executable, "-c", "import os, sys, time\n" + code


def test_each_line_is_labelled_and_keeps_its_stream(slicerun):
    result = slicerun(*FOUR, "sh", "-c", "echo out $LOCAL_RANK; echo err $LOCAL_RANK >&2")
    assert by_label(result.stdout) == {f"w0.{i}": [f"out {i}"] for i in range(4)}
    assert all(f"[w0.{i}] err {i}\n" in result.stderr for i in range(4))


def test_lines_written_in_pieces_are_never_torn(slicerun):
    code = """
import random
rank = os.environ["RANK"]
random.seed(rank)
data = "".join(f"{i} {rank * (i * 37 % 9000)}\\n" for i in range(400)).encode()
while data:
    size = random.choice([1, 7, 4096, 70000])
    data = data[os.write(1, data[:size]):]
"""
    lines = by_label(slicerun(*FOUR, *python(code)).stdout)
    for rank in "0123":
        assert lines[f"w0.{rank}"] == [f"{i} {rank * (i * 37 % 9000)}" for i in range(400)]


def test_a_line_of_megabytes_stays_whole(slicerun):
    lines = by_label(slicerun(*FOUR, *python("print(os.environ['RANK'] * 5_000_000)")).stdout)
    assert lines == {f"w0.{rank}": [rank * 5_000_000] for rank in "0123"}


def test_any_bytes_pass_and_an_unfinished_line_is_completed(slicerun):
    result = slicerun(*FOUR, "printf", r"a\0\377%%s\r\n\nlast", text=False)
    lines = [line for line in result.stdout.split(b"\n") if line.startswith(b"[w0.2]")]
    assert lines == [b"[w0.2] a\0\xff%s", b"[w0.2] ", b"[w0.2] last"]


def test_one_process_is_passed_through_untouched(slicerun):
    result = slicerun("launch", "--no_python", "printf", r"a\rb\nc", text=False)
    assert result.stdout == b"a\rb\nc"


BAR = """
os.write(1, b"\\rstep 1/3")
while not os.path.exists("go"):
    time.sleep(0.01)
os.write(1, b"\\rstep 2/3\\rstep 3/3\\ndone\\n")
"""


def test_in_a_pipe_a_bar_shows_while_it_runs_as_plain_lines(slicerun):
    job = slicerun.start(*FOUR, *python(BAR), text=False)
    assert sorted(read_lines(job, 4)) == [b"[w0.%d] step 1/3\n" % i for i in range(4)]
    slicerun.write("go", "")
    rest = by_label(job.stdout.read().decode())
    assert rest == {f"w0.{i}": ["step 3/3", "done"] for i in range(4)}


def test_a_nested_bar_is_a_bar_too(slicerun):
    inner = "".join(f"\\n\\rinner {i}\\033[A" for i in range(50))
    result = slicerun(*FOUR, "printf", f"\\router 0{inner}\\router 1\\n")
    assert by_label(result.stdout)["w0.0"] == ["outer 0", "outer 1"]


def test_on_a_terminal_each_bar_has_its_own_row(slicerun):
    def labelled(rows):
        return sorted(row for row in rows if row.startswith("["))

    with Screen(slicerun, *FOUR, *python(BAR)) as screen:
        screen.await_rows(lambda rows: labelled(rows) == [f"[w0.{i}] step 1/3" for i in range(4)])
        slicerun.write("go", "")
        assert screen.finish() == 0
    wanted = [f"[w0.{i}] {text}" for i in range(4) for text in ("done", "step 3/3")]
    assert labelled(screen.rows) == wanted


def test_each_rank_has_a_private_log_of_its_exact_output(slicerun):
    script = r"printf 'a\rb %s\n' $RANK"
    result = slicerun("launch", "--virtual", "v4-16", "--no_python", "sh", "-c", script)
    (folder,) = (slicerun.folder / ".state/slicerun/jobs").iterdir()
    assert f"logs are in {folder}" in result.stderr
    assert folder.stat().st_mode & 0o077 == 0
    for rank in range(8):
        assert (folder / f"w{rank // 4}.{rank % 4}.log").read_bytes() == b"a\rb %d\n" % rank


def test_log_dir_keeps_earlier_jobs(slicerun):
    for word in "first", "second":
        slicerun("launch", "--log_dir", "my logs", "--no_python", "echo", word)
    logs = (slicerun.folder / "my logs").glob("*/w0.log")
    assert sorted(log.read_text() for log in logs) == ["first\n", "second\n"]


def test_logs_go_to_a_temporary_folder_when_home_cannot_hold_them(slicerun):
    env = {"XDG_STATE_HOME": "/proc/none", "TMPDIR": str(slicerun.folder)}
    slicerun("launch", "--no_python", "echo", "kept", env=env)
    assert [log.read_text() for log in slicerun.folder.glob("*/jobs/*/w0.log")] == ["kept\n"]


def test_a_stalled_reader_holds_the_ranks_back_and_loses_nothing(slicerun):
    job = slicerun.start(*FOUR, "sh", "-c", "seq 3000000; touch done.$RANK", text=False)
    logs = slicerun.folder / ".state"

    def logged():
        return sum(log.stat().st_size for log in logs.glob("**/*.log"))

    wait_until(lambda: logged() > 500_000)
    time.sleep(0.5)
    assert logged() < 8 << 20
    assert not list(slicerun.folder.glob("done.*"))
    assert sum(block.count(b"\n") for block in iter(job.stdout.read1, b"")) == 12_000_000
    assert job.wait(60) == 0


def test_a_full_disk_behind_stdout_is_an_error(slicerun):
    with Path("/dev/full").open("w") as full:
        job = slicerun.start(*FOUR, "echo", "lost", stdout=full)
        assert "cannot write standard output: No space left" in job.communicate(timeout=60)[1]
    assert job.returncode == 1


def test_a_filter_shows_some_ranks_and_logs_all(slicerun):
    flags = "--nproc-per-node", 3, "--local-ranks-filter", "0,2", "--log-dir", "logs", "--no-python"
    result = slicerun("launch", *flags, "printenv", "RANK")
    assert sorted(result.stdout.splitlines()) == ["[w0.0] 0", "[w0.2] 2"]
    assert [log.read_text() for log in slicerun.folder.glob("logs/*/w0.1.log")] == ["1\n"]
