"""What --dry-run shows."""

import json

import pytest

XMP = "import torch_xla.distributed.xla_multiprocessing as xmp\n"


@pytest.fixture
def plan(slicerun):
    def dry_run(*flags, source="import torch_xla\n", **options):
        script = slicerun.write("train.py", source)
        result = slicerun("launch", "--dry-run", "--json", *flags, script, "--lr", 3, **options)
        dry_run.stderr = result.stderr
        return json.loads(result.stdout)["processes"]

    return dry_run


@pytest.mark.parametrize(
    ("kind", "source", "count", "said"),
    [
        ("v4-16", "from accelerate import Accelerator", 8, "one per chip"),
        ("v3-32", "import torch_xla", 16, "one per chip with two device threads"),
        ("v2-8", "import torch", 4, "one per chip with two device threads"),
        ("tpu7x-16", "import torch_xla", 16, "one per core"),
        ("v6e-8", "import torch_xla", 8, "one per chip"),
        ("v4-16", "import os, jax.numpy as jnp", 2, "one per host, for JAX"),
        ("v4-16", "from flax import nnx\nimport torch.utils.data", 2, "for JAX"),
        ("v4-16", "import jax, torch_xla", 8, "one per chip"),
        ("v4-16", XMP + "xmp.spawn(f)", 2, "xmp.spawn at"),
        ("v4-16", "\ufeff" + XMP.replace("\n", "\r\n") + "xmp.spawn (f)\r\n", 2, "train.py:2"),
        (
            "v4-16",
            "from torch_xla.distributed.xla_multiprocessing import (\n spawn as s)\ns(f)",
            2,
            "s at",
        ),
        ("v4-16", "import torch_xla as xla\nxla.launch(f)", 2, "xla.launch at"),
        ("v4-16", "import lightning as L", 2, "starts its own"),
        ("v4-16", XMP + "# xmp.spawn(f)\n'''\nxmp.spawn(f)\nimport jax'''", 8, "one per chip"),
        ("v4-16", "import torch_xla, pexpect\npexpect.spawn('x')", 8, "one per chip"),
        ("v4-16", "import torch_xla.runtime as xr\nxr.use_spmd()", 2, "for SPMD"),
        ("v4-16", "import torch_xla\nos.environ['XLA_USE_SPMD'] = '1'", 2, "for SPMD"),
        ("v4-16", "import torch_xla\nos.environ['XLA_USE_SPMD'] = '0'", 8, "one per chip"),
        ("v4-16", "import torch_xla\nos.environ.get('XLA_USE_SPMD', '0')", 8, "one per chip"),
    ],
)
def test_the_process_model_follows_the_script_and_is_said(plan, kind, source, count, said):
    assert len(plan("--virtual", kind, source=source)) == count
    assert said in plan.stderr
    assert "virtual" in plan.stderr


def test_modules_beside_the_script_count_but_not_their_main_blocks(slicerun, plan):
    slicerun.write("lib/__init__.py", "from . import model")
    slicerun.write("lib/model.py", "from .layers import Block")
    slicerun.write("lib/layers.py", "import jax")
    assert len(plan("--virtual", "v4-8", source="import lib")) == 1
    slicerun.write("tool.py", XMP + "if __name__ == '__main__':\n\n    xmp.spawn(f)\n")
    assert len(plan("--virtual", "v4-8", source="import tool")) == 4


def test_a_flag_or_the_spmd_variable_overrides_the_model(plan):
    assert len(plan("--virtual", "v4-16", "--process-model", "host")) == 2
    assert len(plan("--virtual", "v4-16", env={"XLA_USE_SPMD": "1"})) == 2
    processes = plan("--virtual", "v4-16", "--process_model=chip", source="import jax")
    assert [p["env"]["TPU_WORKER_ID"] for p in processes] == list("01234567")


def test_listed_hosts_are_planned_in_task_order_without_contact(plan):
    processes = plan("--hosts", "a.invalid, b.invalid", "--accelerator-type", "v4-16")
    assert [p["host"] for p in processes] == ["a.invalid"] * 4 + ["b.invalid"] * 4
    assert all(p["argv"][-2:] == ["--lr", "3"] for p in processes)
    env = processes[6]["env"]
    assert env["TPU_PROCESS_ADDRESSES"].split(",")[6] == "b.invalid:8478"
    wanted = {
        "PJRT_DEVICE": "TPU",
        "TPU_SKIP_MDS_QUERY": "1",
        "TPU_ACCELERATOR_TYPE": "v4-16",
        "TPU_WORKER_ID": "1",
        "CLOUD_TPU_TASK_ID": "6",
        "TPU_VISIBLE_CHIPS": "2",
        "TPU_PROCESS_BOUNDS": "2,2,2",
    }
    assert {name: env[name] for name in wanted} == wanted


def test_the_plan_shows_exactly_what_a_worker_gets(slicerun):
    flags = ("launch", "--virtual", "v5e-1", "--main_process_port", 1234, "--no_python")
    (planned,) = json.loads(slicerun(*flags, "--dry-run", "--json", "env").stdout)["processes"]

    def variables(*command):
        return dict(
            v.split("=", 1) for v in slicerun(*command, "env", "-0").stdout.split("\0") if v
        )

    real, bare = variables(*flags), variables("exec", "--virtual", "v5e-1")
    added = {name: value for name, value in real.items() if name not in bare}
    planned["env"]["TPU_WORKER_HOSTNAMES"] = added["TPU_WORKER_HOSTNAMES"]
    assert added == {name: value for name, value in planned["env"].items() if name not in bare}


def test_stale_variables_are_overridden_aloud(plan):
    env = {"TPU_PROCESS_ADDRESSES": "local"}
    flags = ("--hosts", "a.invalid", "--accelerator-type", "v5e-8")
    (process,) = plan(*flags, source="import jax", env=env)
    assert process["unset"] == ["TPU_PROCESS_ADDRESSES"]
    assert "overriding TPU_PROCESS_ADDRESSES" in plan.stderr


def test_flags_beat_the_config_and_its_process_count_only_warns(slicerun, plan):
    config = slicerun.write(
        "c.yaml", "distributed_type: TPU\nmixed_precision: bf16\nnum_processes: 8\ntpu_env: [A=1]\n"
    )
    flags = ("--virtual", "v4-8", "--config_file", config)
    env = plan(*flags)[0]["env"]
    assert (env["ACCELERATE_MIXED_PRECISION"], env["A"]) == ("bf16", "1")
    assert "XLA_USE_BF16" not in env
    assert "c.yaml:3: num_processes is 8; using all 4 devices" in plan.stderr
    env = plan(*flags, "--mixed_precision", "no", "--env", "A=2")[0]["env"]
    assert (env["ACCELERATE_MIXED_PRECISION"], env["A"]) == ("no", "2")


def test_cpu_jobs_get_torchruns_variables(plan):
    processes = plan("--cpu", "--num_processes", 3)
    assert [(p["env"]["RANK"], p["env"]["WORLD_SIZE"]) for p in processes] == [
        (rank, "3") for rank in "012"
    ]
    assert not any(name.startswith("TPU_") for name in processes[0]["env"])


def test_the_text_plan_quotes_for_a_shell(slicerun):
    result = slicerun("launch", "--dry-run", "--virtual", "v4-16", "--no_python", "echo", "a b")
    assert "  echo 'a b'\n" in result.stdout
    assert result.stdout.count("PJRT_DEVICE=TPU") == 1
    assert result.stdout.count("CLOUD_TPU_TASK_ID=") == 8


def test_jax_behind_a_library_cannot_fall_back_to_the_cpu(plan):
    processes = plan("--virtual", "v4-8", source="import library", env={"JAX_PLATFORMS": "cpu"})
    assert processes[0]["env"]["JAX_PLATFORMS"] == "tpu,cpu"
