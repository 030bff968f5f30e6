"""What a launch says of a script for CUDA, and plans for it, before anything runs."""

import json

import pytest

GROUP = "import torch\ntorch.distributed.init_process_group('nccl')\n"
SPAWNS = GROUP + "torch.multiprocessing.spawn(work)\n"


@pytest.fixture
def plan(slicerun):
    """A dry run takes the hosts' packages on trust."""

    def dry_run(source, *flags, kind="v5p-16", **options):
        hosts = "a.invalid,b.invalid" if kind == "v5p-16" else "a.invalid"
        place = "--hosts", hosts, "--accelerator-type", kind
        script = slicerun.write("train.py", source)
        return slicerun("launch", "--dry-run", "--json", *place, *flags, script, **options)

    return dry_run


def variables(run):
    return [process["env"] for process in json.loads(run.stdout)["processes"]]


def test_only_the_flag_maps_and_a_script_is_told_of_it(plan):
    without, mapped = plan(GROUP), plan(GROUP, "--map-cuda")
    assert "add --map-cuda" in without.stderr
    assert not any("SLICERUN_MAP_CUDA" in env for env in variables(without))
    assert "warning" not in mapped.stderr
    assert ["SLICERUN_MAP_CUDA" in env for env in variables(mapped)] == [True] * 8


def test_a_spawned_child_gets_what_the_launcher_would_give_it(plan):
    launched = variables(plan(GROUP, "--map-cuda"))
    for host, parent in enumerate(variables(plan(SPAWNS, "--map-cuda"))):
        for rank in range(4):
            lines = parent[f"SLICERUN_CUDA_CHILD_{rank}"].splitlines()
            child = {**parent, **dict(line.split("=", 1) for line in lines)}
            wanted = launched[4 * host + rank]
            wanted.pop("SLICERUN_SURPRISES")
            assert wanted.items() <= child.items()


@pytest.mark.parametrize(
    "line",
    [
        "import flash_attn",
        "import triton.language as tl",
        "graph = torch.cuda.CUDAGraph()",
        "import bitsandbytes as bnb; bnb.optim.Adam8bit(weights)",
        "load('fast', ['fast.cpp', 'kernel.cu'])",
    ],
)
def test_what_cannot_be_mapped_is_named_with_its_line(plan, line):
    said = plan(GROUP + line, "--map-cuda").stderr
    assert "train.py:3" in said.partition("cannot stand in for")[2].splitlines()[0]


def test_a_script_for_one_gpu_is_warned_of_many_processes(plan):
    assert "--num_processes 1" in plan("import torch\nmodel.cuda()", "--map-cuda").stderr


def test_a_job_that_cannot_be_mapped_is_refused(slicerun, plan):
    assert "cannot use a v3-8" in plan(GROUP, "--map-cuda", kind="v3-8", status=2).stderr
    assert "uses JAX" in plan("import jax\njax.jit(f)", "--map-cuda", status=2).stderr
    spmd = "import torch_xla\ntorch_xla.runtime.use_spmd()"
    assert "needs torch_xla" in plan(spmd, "--map-cuda", status=2).stderr
    script = slicerun.write("train.py", GROUP)
    for place, words in (["--cpu"], "has no TPU"), (["--virtual", "v5e-4"], "install torch-tpu"):
        assert words in slicerun("launch", *place, "--map-cuda", script, status=2).stderr
