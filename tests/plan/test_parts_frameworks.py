"""Unmodified frameworks on part of a virtual slice, launched as from one of its hosts."""

import shlex
from pathlib import Path

import pytest

from virtual_support import results

pytestmark = pytest.mark.frameworks

SCRIPTS = Path(__file__).parent / "scripts"
JAX_POD = Path(__file__).parents[1] / "virtual/scripts/jax_pod.py"
SPAWN = SCRIPTS / "part_spawn.py"


def on_worker_0(slicerun, slice_type, text, *flags, **options):
    where = "--virtual", slice_type, "--workers", 0, *flags
    return slicerun("exec", *where, "--command", text, **options)


def test_one_host_of_a_pod_fails_with_half_set_variables_and_runs_with_workers(slicerun):
    half_set = "--env", "TPU_HOST_BOUNDS=1,1,1"
    by_hand = on_worker_0(
        slicerun, "v3-64", f"python {SPAWN}", *half_set, "--virtual-timeout", 8, status=1
    )
    assert "Failed to establish SliceBuilder grpc channel" in by_hand.stderr

    run = on_worker_0(slicerun, "v3-64", f"{slicerun.path} launch --workers 0 {SPAWN}", *half_set)
    assert [(rank["world"], rank["weight"]) for rank in results(run)] == [(8, 3.5)] * 8


def test_two_jobs_train_at_once_on_halves_of_one_host(slicerun):
    """One spawns its own processes. The other is started as one process for each chip."""
    (slicerun.folder / "met").mkdir()
    source = SPAWN.read_text().replace("xmp.spawn(train)", "train(xr.global_ordinal())")
    per_chip = slicerun.write("per_chip.py", source)
    launch = shlex.quote(slicerun.path) + " launch --chips"
    text = f"{launch} 0,1 {per_chip} met & {launch} 2,3 {SPAWN} met && wait $!"
    ranks = results(on_worker_0(slicerun, "v4-8", text))
    assert sorted(rank["chip"] for rank in ranks) == ["0", "1", "2", "3"]
    assert {(rank["world"], rank["weight"]) for rank in ranks} == {(2, 0.5)}


def test_jax_on_a_block_of_hosts(slicerun):
    run = slicerun("launch", "--virtual", "v4-64", "--workers", "5,7", JAX_POD)
    assert [rank["devices"] for rank in results(run)] == [8, 8]
    assert "[w5] RESULT" in run.stdout


def test_exported_variables_confine_jax_without_slicerun(slicerun):
    count = "python -c 'import jax; print(jax.device_count(), jax.default_backend())'"
    text = f'eval "$({slicerun.path} topology --chips 2,3 --export)"; {count}'
    assert on_worker_0(slicerun, "v4-32", text).stdout == "2 tpu\n"
