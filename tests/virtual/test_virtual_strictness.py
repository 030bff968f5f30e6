"""The virtual TPU refuses what hardware refuses, and names the rank that a real slice hides."""

import json
from pathlib import Path

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"


def open_tpu(slicerun, slice_type, *processes, timeout=60):
    """For each host, what became of each of its processes."""
    where = "--virtual", slice_type, "--virtual-timeout", timeout
    command = "python", SCRIPTS / "open_tpu.py", *map(json.dumps, processes)
    return results(slicerun("exec", *where, "--", *command))


def alone(chip):
    return {
        "TPU_PROCESS_BOUNDS": "1,1,1",
        "TPU_CHIPS_PER_PROCESS_BOUNDS": "1,1,1",
        "TPU_VISIBLE_CHIPS": str(chip),
    }


def half_of_host(task, **changes):
    return {
        "TPU_PROCESS_BOUNDS": "1,2,1",
        "TPU_CHIPS_PER_PROCESS_BOUNDS": "2,1,1",
        "TPU_VISIBLE_CHIPS": ("0,1", "2,3")[task],
        "TPU_PROCESS_ADDRESSES": "localhost:8476,localhost:8477",
        "TPU_PROCESS_PORT": str(8476 + task),
        "CLOUD_TPU_TASK_ID": str(task),
        **changes,
    }


def test_processes_that_agree_form_a_slice(slicerun):
    [outcomes] = open_tpu(slicerun, "v4-8", half_of_host(0), half_of_host(1))
    assert outcomes == ["2 of 4 devices"] * 2


@pytest.mark.parametrize(
    ("slice_type", "refusal"),
    [
        ("v4-8", "open(/dev/accel2): Operation not permitted"),
        ("v6e-4", "open(/dev/vfio/2): Device or resource busy"),
    ],
)
def test_a_chip_has_one_owner(slicerun, slice_type, refusal):
    [[neighbour, *rivals]] = open_tpu(slicerun, slice_type, alone(0), alone(2), alone(2))
    winner, loser = sorted(rivals)
    assert neighbour == winner == "1 of 1 devices"
    assert refusal in loser


def test_variables_that_cannot_be_right(slicerun):
    cases = [
        ({"TPU_PROCESS_BOUNDS": "2x1"}, "Invalid TPU_PROCESS_BOUNDS '2x1'"),
        ({"TPU_PROCESS_ADDRESSES": "localhost:8476"}, "Expected 2 worker addresses, got 1"),
        ({"TPU_PROCESS_ADDRESSES": "localhost:8476,elsewhere:1"}, "grpc channel to elsewhere:1"),
        ({"TPU_PROCESS_PORT": "9000"}, "Could not find SliceBuilder port 9000"),
        ({"CLOUD_TPU_TASK_ID": "1"}, "has task id 1, but its address localhost:8476 is that of"),
        ({"TPU_VISIBLE_CHIPS": "0"}, "does not match the chip bounds 2,1,1"),
        ({"TPU_VISIBLE_CHIPS": "3,4"}, "Invalid TPU_VISIBLE_CHIPS '3,4'"),
    ]
    [outcomes] = open_tpu(slicerun, "v4-8", *(half_of_host(0, **change) for change, _ in cases))
    for outcome, (_, message) in zip(outcomes, cases, strict=True):
        assert message in outcome


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({}, {"TPU_PROCESS_BOUNDS": "2,1,1"}, "has process bounds"),
        ({"TPU_VISIBLE_CHIPS": "0,3"}, {"TPU_VISIBLE_CHIPS": "1,2"}, "are not cabled as 2,1,1"),
    ],
)
def test_peers_must_fit_together(slicerun, first, second, message):
    [outcomes] = open_tpu(slicerun, "v4-8", half_of_host(0, **first), half_of_host(1, **second))
    for outcome in outcomes:
        assert "Mesh build was incomplete" in outcome
        assert message in outcome


def test_every_peer_must_join(slicerun):
    [[outcome]] = open_tpu(slicerun, "v4-8", half_of_host(0), timeout=1)
    assert "Failed to establish SliceBuilder grpc channel to localhost:8477. Task 1" in outcome


def test_hbm_is_limited(slicerun):
    run = slicerun("launch", "--virtual", "v4-8", "--virtual-hbm", "64M", SCRIPTS / "jax_hbm.py")
    assert "passed 5 checks" in run.stdout


SUM = "all-reduce (sum) of f32[3]"
# The slice, the seconds that it waits for a rank, and its report.
MISTAKES = {
    "operation": ("v4-8", 60, "rank 2 (worker 0): all-reduce (max) of f32[3]; ranks 0, 1, 3"),
    "size": ("v4-8", 60, "rank 2 (worker 0): all-reduce (sum) of f32[6]; ranks 0, 1, 3"),
    "order": ("v4-8", 60, f"among ranks 0, 2; rank 1 (worker 0): {SUM} among ranks 0, 1;"),
    "loop_count": ("v4-8", 1, f"rank 2 (worker 0) did not join ranks 0, 1, 3 in {SUM}"),
    "host_exits": ("v4-16", 60, f"ranks 4, 5, 6, 7 exited, leaving ranks 0, 1, 2, 3 in {SUM}"),
    "host_is_stuck": ("v4-16", 8, f"ranks 4, 5, 6, 7 did not join ranks 0, 1, 2, 3 in {SUM}"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_wrong_collectives_are_reported_by_rank(slicerun, mistake):
    slice_type, timeout, report = MISTAKES[mistake]
    where = "--virtual", slice_type, "--virtual-timeout", timeout
    run = slicerun("launch", *where, SCRIPTS / "jax_disagree.py", mistake, status=1)
    assert report in run.stderr
    assert "RESULT" not in run.stdout


def test_torch_rank_that_skips_a_collective(slicerun):
    run = slicerun("launch", "--virtual", "v4-8", SCRIPTS / "torch_disagree.py", status=1)
    assert f"rank 1 (worker 0): all-reduce (sum) of s32[4]; ranks 0, 2, 3: {SUM}" in run.stderr
    assert "RESULT" not in run.stdout


def test_two_frameworks_share_the_chips_of_their_process(slicerun):
    command = "python", SCRIPTS / "two_frameworks.py"
    run = slicerun("exec", "--virtual", "v4-8", "--", *command, env={"PJRT_DEVICE": "TPU"})
    assert "both computed" in run.stdout
