"""--slices: what each host is told, which MEGASCALE_* variables are refused, and faults."""

import json

import pytest

from processes import by_label

TWO_PODS = "--virtual", "v4-16", "--slices", 2


def shell(script):
    return "--process-model", "host", "--no_python", "sh", "-c", script


def test_each_host_is_told_its_slice_and_its_place_there(slicerun):
    script = """echo $(uname -n) $TPU_WORKER_ID $MEGASCALE_SLICE_ID/$MEGASCALE_NUM_SLICES \
        $MEGASCALE_COORDINATOR_ADDRESS $TPU_WORKER_HOSTNAMES ${GCE_METADATA_IP%:*}"""
    run = slicerun("launch", *TWO_PODS, *shell(script))
    assert "2 x virtual v4-16 (16 devices on 4 hosts" in run.stderr
    told = [by_label(run.stdout)[f"w{worker}"][0].split() for worker in range(4)]
    a, b, c, d = (words.pop() for words in told)
    assert told == [
        ["virtual-w-0", "0", "0/2", f"{a}:8080", f"{a},{b}"],
        ["virtual-w-1", "1", "0/2", f"{a}:8080", f"{a},{b}"],
        ["virtual-w-2", "0", "1/2", f"{a}:8080", f"{c},{d}"],
        ["virtual-w-3", "1", "1/2", f"{a}:8080", f"{c},{d}"],
    ]


def test_a_dry_run_plans_every_slice(slicerun):
    run = slicerun("launch", *TWO_PODS, "--dry-run", "--json", *shell("true"))
    processes = json.loads(run.stdout)["processes"]
    assert [process["env"]["MEGASCALE_SLICE_ID"] for process in processes] == list("0011")


def test_a_fault_strikes_a_whole_slice(slicerun):
    script = "[ $TORCHELASTIC_RESTART_COUNT = 0 ] && sleep 900; echo resumed"
    flags = "--inject", "lose:slice1@0", "--max_restarts", 1
    run = slicerun("launch", *TWO_PODS, *flags, *shell(script))
    assert [line.split()[4] for line in run.stderr.splitlines() if "is killed" in line] == [
        "2",
        "3",
    ]
    assert run.stdout.count("resumed") == 4


def open_tpu(slicerun, slice_type, slices, changes, timeout=60):
    """Only the workers in `changes` open the TPU, each with those variables."""
    cases = "".join(
        f"virtual-w-{worker}) {variables} $0 probe 8 2>&1;; "
        for worker, variables in changes.items()
    )
    where = "--virtual", slice_type, "--slices", slices, "--virtual-timeout", timeout
    script = f"case $(uname -n) in {cases} esac; true"
    run = slicerun("exec", *where, "--no-fold", "--", "sh", "-c", script, slicerun.path)
    return ["\n".join(by_label(run.stdout)[f"w{worker}"]) for worker in changes]


ADDRESS = "MEGASCALE_COORDINATOR_ADDRESS"
UNASKED = "TPU_SKIP_MDS_QUERY=1 MEGASCALE_NUM_SLICES=2"


@pytest.mark.parametrize(
    ("worker", "variables", "message"),
    [
        (0, "MEGASCALE_NUM_SLICES=3", "Invalid MEGASCALE_NUM_SLICES '3'. Expected 1 to 2"),
        (0, "MEGASCALE_SLICE_ID=2", "Invalid MEGASCALE_SLICE_ID '2'. Expected 0 to 1"),
        (0, "MEGASCALE_PORT=http", "Invalid MEGASCALE_PORT 'http'"),
        (0, f"{ADDRESS}=elsewhere", "'elsewhere'. No host has that address"),
        (0, f"{ADDRESS}=virtual-w-0:x", "Expected HOST or HOST:PORT"),
        (0, f"{ADDRESS}=virtual-w-0:8081", "the coordinator's MEGASCALE_PORT is 8080"),
        (0, "MEGASCALE_SLICE_ID=1", "is the first host of this slice, and not of slice 0"),
        (1, "MEGASCALE_SLICE_ID=0", "is not the first host of this slice"),
        (1, UNASKED, "MEGASCALE_SLICE_ID is not set"),
        (1, f"{UNASKED} MEGASCALE_SLICE_ID=1", f"{ADDRESS} is not set"),
        (1, "TPU_WORKER_HOSTNAMES=virtual-w-0", "No host of this slice has that address"),
    ],
)
def test_variables_that_cannot_be_right(slicerun, worker, variables, message):
    [outcome] = open_tpu(slicerun, "v4-8", 2, {worker: variables})
    assert message in outcome


@pytest.mark.parametrize(
    ("slice_type", "changes", "message"),
    [
        ("v4-8", {0: "", 1: "MEGASCALE_NUM_SLICES=2"}, "MEGASCALE_NUM_SLICES is "),
        ("v4-8", {1: "", 2: "MEGASCALE_SLICE_ID=1"}, "which are of different slices"),
        ("v4-8", {0: "", 1: "TPU_CHIPS_PER_HOST_BOUNDS=1,1,1"}, "has process bounds"),
        ("v4-16", {2: "", 3: "MEGASCALE_SLICE_ID=2"}, "MEGASCALE_SLICE_ID is "),
        ("v4-16", {2: "", 3: f"{ADDRESS}=virtual-w-1"}, "'virtual-w-1' on worker 3"),
    ],
)
def test_processes_must_agree(slicerun, slice_type, changes, message):
    for outcome in open_tpu(slicerun, slice_type, 3, changes):
        assert message in outcome


def test_every_slice_must_join(slicerun):
    [outcome] = open_tpu(slicerun, "v4-8", 2, {0: ""}, timeout=1)
    assert "Task 0 of slice 1 has not called the coordinator" in outcome


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--slices", 2), "--slices needs --virtual"),
        (("--virtual", "v4-8", "--slices", 0), "--slices"),
        (("--virtual", "v4-4096", "--slices", 3), "3 x v4-4096 has 1536 hosts"),
        (("--virtual", "v4-4096", "--slices", 9), "4608 hosts, which is over the limit"),
        ((*TWO_PODS, "--workers", 0), "uses all 16 devices"),
        ((*TWO_PODS, "--probe"), "excludes --slices"),
        ((*TWO_PODS, "--inject", "lose:slice2@0"), "the job has no slice 2"),
        ((*TWO_PODS, "--inject", "lose:slice@0"), "slices are named as in slice1"),
    ],
)
def test_bad_flags_start_nothing(slicerun, flags, message):
    run = slicerun("launch", *flags, *shell("echo ran"), status=2)
    assert message in run.stderr and not run.stdout
