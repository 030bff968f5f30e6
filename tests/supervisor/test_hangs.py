"""Real frameworks hang on the virtual TPU, and the right rank is named."""

import os
import re
import signal
from pathlib import Path

import pytest

from processes import read_until

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
HANG = SCRIPTS / "accelerate_hang.py"
FOUR_RANKS = "launch", "--virtual", "v3-8", "--chips", "0,1", "--hang-warning", 2
SPAWN = f"""
import torch_xla.distributed.xla_multiprocessing as xmp
def run(rank):
    exec(compile(open({str(HANG)!r}).read(), {str(HANG)!r}, "exec"), {{}})
if __name__ == "__main__":
    xmp.spawn(run)
"""


def test_a_stopped_rank_and_then_uneven_batch_counts(slicerun):
    job = slicerun.start(*FOUR_RANKS, HANG, "stopped", "uneven")
    said = read_until(job, "the job goes on")
    assert "ranks 0-1 (worker 0) wait for ranks 2-3 (worker 0), which are stopped" in said
    os.kill(int(re.search(r"kill -CONT (\d+)", said)[1]), signal.SIGCONT)

    said = read_until(job, "the job goes on")
    assert "ranks 0,2-3 (worker 0) wait for rank 1 (worker 0), which has finished" in said
    assert "different numbers of batches" in said


def test_under_spawn_a_slow_rank_and_then_a_collective_on_the_main_process(slicerun):
    script = slicerun.write("spawn.py", SPAWN)
    job = slicerun.start(*FOUR_RANKS, "--trace", script, "elsewhere", "main")
    said = read_until(job, "the job goes on")
    assert "ranks 0-1,3 (worker 0) wait for rank 2 (worker 0), which is somewhere else" in said
    assert "in read_slowly: time.sleep(0.5)" in said
    assert "launches finished" in said

    slicerun.write("go-on", "")
    diagnosis = job.communicate()[1].partition("its last output")[2]
    assert job.returncode == 1
    assert "launch-divergence" in diagnosis
    assert "rank 0 (worker 0)" in diagnosis


def test_a_host_that_never_starts(slicerun):
    flags = "--virtual", "v4-16", "--hang-timeout", 3
    said = slicerun("launch", *flags, SCRIPTS / "jax_hang.py", "late", status=124).stderr
    assert "worker 0 waits for worker 1, which has not joined" in said


def test_a_slow_compile_draws_no_warning(slicerun):
    flags = "--virtual", "v5e-1", "--hang-warning", 2
    said = slicerun("launch", *flags, SCRIPTS / "jax_hang.py", "compile").stderr
    # Only the compile is judged: a busy disk can stall an exit for longer than this warning.
    assert "compiling\ncompiled\n" in said
