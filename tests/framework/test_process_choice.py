"""Scripts whose source misleads, with the real frameworks. Two chips keep the imports few."""

import pytest

pytestmark = pytest.mark.frameworks


TORCH = """import sys, torch, torch_xla
import torch_xla.runtime as xr
import torch_xla.distributed.xla_multiprocessing as xmp
def work(_=None):
    total = torch.ones(2, device=torch_xla.device()).sum().item()
    print("RESULT", total, xr.world_size(), xr.is_spmd())
def idle(_): pass
if __name__ == "__main__":
"""


@pytest.fixture
def launch(slicerun):
    def run(source, *flags, **options):
        slicerun.write("train.py", source)
        flags = "--virtual", "v4-8", "--chips", "0,1", *flags
        return slicerun("launch", *flags, "train.py", **options)

    return run


@pytest.mark.parametrize(
    ("body", "deed", "results"),
    [
        ("vars(xmp)['spawn'](work)", "called xmp.spawn", ["2.0 2 False"] * 2),
        ("vars(xr)['use_spmd'](); work()", "turned SPMD on", ["2.0 1 True"]),
        ("xmp.spawn(work) if sys.argv[1:] else work()", "with torch_xla", ["2.0 2 False"] * 2),
    ],
)
def test_torch_starts_again_with_the_processes_that_it_needs(launch, body, deed, results):
    result = launch(f"{TORCH}    {body}\n")
    assert [line.partition("RESULT ")[2] for line in result.stdout.splitlines()] == results
    assert deed in result.stderr
    assert result.stderr.count("starting again") == 1
    assert "slicerun: warning" not in result.stderr


@pytest.mark.parametrize(
    ("body", "warning"),
    [
        ("torch.ones(2).sum()", "never ran anything"),
        ("xmp.spawn(idle, start_method='fork')", "never ran anything"),
        ("xmp.spawn(work, nprocs=1) if sys.argv else None", "only 1 of its 2 TPU devices"),
    ],
)
def test_torch_is_told_of_idle_devices(launch, body, warning):
    said = launch(f"{TORCH}    {body}\n").stderr
    assert warning in said
    assert "starting again" not in said


def test_work_counts_though_the_script_has_cleared_its_metrics(launch):
    body = "import torch_xla.debug.metrics as met; work(); met.clear_all()"
    assert "slicerun: warning" not in launch(f"{TORCH}    {body}\n").stderr


def test_jax_behind_an_import_that_cannot_be_read(slicerun):
    source = (
        "jax = __import__('j' + 'ax')\n"
        "jax.distributed.initialize()\n"
        "print('RESULT', jax.device_count(), jax.numpy.ones(3).sum())\n"
    )
    result = slicerun("launch", "--virtual", "v4-16", slicerun.write("train.py", source))
    assert result.stdout.count("RESULT 8 3.0") == 2
    assert "train.py:2 the script turned to JAX" in result.stderr
    assert "used only 2 of its 8 TPU devices" in result.stderr


def test_trainers_own_fsdp_stops_the_job_before_the_tpu_is_opened(launch):
    source = (
        "import sys\n"
        "from transformers import TrainingArguments\n"
        "config = {'xla': True, 'xla_fsdp_v2': bool(sys.argv)}\n"
        "TrainingArguments('out', fsdp='full_shard', fsdp_config=config)\n"
    )
    said = launch(source, "--env", "XLA_USE_SPMD=1", "--env", "TPU_LIBRARY_PATH=/none", status=2)
    assert "xla_fsdp_v2 is broken in Transformers" in said.stderr
    assert "--shard fsdp" in said.stderr
