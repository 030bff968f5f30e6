"""Configs, flags and variables from other machines, and what they come to on a TPU or a CPU."""

import json

import pytest

from test_doctor import findings, root  # noqa: F401

FSDP = "distributed_type: FSDP\nfsdp_config: {%s}\n"
ZERO = "distributed_type: DEEPSPEED\ndeepspeed_config: {%s}\n"
TRAINER = "from transformers import Trainer\n"
TPU_FLAG = "--xla_tpu_spmd_rng_bit_generator_unsafe"


def plan(slicerun, flags, source=TRAINER, arguments="", **options):
    """What slicerun said, and the variables of each process."""
    slicerun.write("train.py", source)
    words = *flags.split(), "train.py", *arguments.split()
    run = slicerun("launch", "--dry-run", "--json", *words, **options)
    return run.stderr, [process["env"] for process in json.loads(run.stdout)["processes"]]


@pytest.mark.parametrize(
    ("config", "sharding"),
    [
        (FSDP % "", "fsdp"),
        (FSDP % "fsdp_version: 2, fsdp_reshard_after_forward: true", "fsdp"),
        (FSDP % "fsdp_version: 2, fsdp_reshard_after_forward: false", "optimizer"),
        (FSDP % "fsdp_sharding_strategy: SHARD_GRAD_OP", "optimizer"),
        (FSDP % "fsdp_sharding_strategy: 1", "fsdp"),
        (FSDP % "sharding_strategy: HYBRID_SHARD_ZERO2", "optimizer"),
        (FSDP % "fsdp_reshard_after_forward: NO_SHARD", None),
        (ZERO % "", "optimizer"),
        (ZERO % "zero_stage: 0", None),
        (ZERO % "zero_stage: 1", "optimizer"),
        (ZERO % "zero_stage: 2, offload_optimizer_device: none", "optimizer"),
        (ZERO % "zero_stage: 3, gradient_accumulation_steps: auto", "fsdp"),
    ],
)
def test_a_config_gets_the_matching_shard(slicerun, config, sharding):
    slicerun.write("c.yaml", config)
    said, workers = plan(slicerun, "--virtual v5e-8 --config_file c.yaml")
    assert [w.get("SLICERUN_SHARD") for w in workers] == ([sharding] if sharding else [None] * 8)
    assert (f"is taken as --shard {sharding}" in said) == bool(sharding)
    assert "warning" not in said
    assert not [name for name in workers[0] if "FSDP" in name or "DEEPSPEED" in name]


@pytest.mark.parametrize(
    ("settings", "sharding"),
    [('{"zero_optimization": {"stage": 3}}', "fsdp"), ("{", "auto"), (None, "auto")],
)
def test_the_stage_may_be_in_deepspeeds_own_file(slicerun, settings, sharding):
    slicerun.write("c.yaml", ZERO % "deepspeed_config_file: ds.json")
    if settings:
        slicerun.write("ds.json", settings)
    said, _ = plan(slicerun, "--virtual v5e-8 --config_file c.yaml")
    assert f"is taken as --shard {sharding}" in said


def test_checkpointing_is_kept_and_what_is_lost_is_named(slicerun):
    slicerun.write("c.yaml", FSDP % "fsdp_activation_checkpointing: true")
    _, (worker,) = plan(slicerun, "--virtual v5e-8 --config_file c.yaml")
    assert worker["SLICERUN_GRADIENT_CHECKPOINTING"] == "1"
    slicerun.write("c.yaml", ZERO % "gradient_clipping: 1.0, offload_param_device: cpu")
    said, _ = plan(slicerun, "--virtual v5e-8 --config_file c.yaml")
    assert "goes without gradient_clipping, offload_param_device" in said


@pytest.mark.parametrize(
    ("flags", "source", "reason"),
    [
        ("--process-model chip", TRAINER, "not --process-model chip"),
        ("", "import jax\n", "uses JAX"),
        ("", "import torch_xla\ntorch_xla.launch(main)\n", "starts its own"),
        ("", "import unheard_of\n", "not seen to use Trainer"),
    ],
)
def test_a_job_that_cannot_be_sharded_is_told_why(slicerun, flags, source, reason):
    slicerun.write("c.yaml", FSDP % "")
    said, workers = plan(slicerun, f"--virtual v5e-8 --config_file c.yaml {flags}", source)
    assert "would be --shard fsdp" in said
    assert reason in said
    assert "SLICERUN_SHARD" not in workers[0]


@pytest.mark.usefixtures("root")
@pytest.mark.parametrize(("config", "sharding"), [(FSDP % "", "fsdp"), (ZERO % "", "optimizer")])
def test_on_a_tpu_host_a_flag_must_confirm_the_device(slicerun, config, sharding):
    slicerun.write("c.yaml", config)
    refusal = slicerun("launch", "--config_file", "c.yaml", "train.py", status=2).stderr
    assert "add --tpu" in refusal
    assert f"--shard {sharding}" in refusal
    assert plan(slicerun, "--config_file c.yaml --tpu")[1][0]["SLICERUN_SHARD"] == sharding
    _, (worker,) = plan(slicerun, "--config_file c.yaml --shard replicated")
    assert worker["SLICERUN_SHARD"] == "replicated"


@pytest.mark.parametrize("flags", ["--use_fsdp", "--fsdp_version 2", "--use_deepspeed"])
def test_a_refused_flag_points_to_shard(slicerun, flags):
    slicerun.write("train.py", TRAINER)
    words = "--dry-run", "--virtual", "v4-8", *flags.split(), "train.py"
    assert "--shard" in slicerun("launch", *words, status=2).stderr


@pytest.mark.parametrize("arguments", ["--fsdp full_shard", "--deepspeed ds.json"])
def test_trainers_own_flag_points_to_shard(slicerun, arguments):
    assert "--shard auto" in plan(slicerun, "--virtual v4-8", arguments=arguments)[0]
    assert "--shard" not in plan(slicerun, "--cpu", arguments=arguments)[0]


@pytest.mark.parametrize("where", ["v3-8", "v4-16", "v4-16 --nnodes 2", "v4-8 --chips 0,1"])
def test_one_process_for_each_host_shards_over_all_its_devices(slicerun, where):
    flags = f"--virtual {where} --master_port=23456 --shard auto"
    assert plan(slicerun, f"{flags} --nproc_per_node=1") == plan(slicerun, flags)


@pytest.mark.parametrize(
    ("flags", "source", "has_rank"),
    [
        ("", "import accelerate\n", False),
        ("--num_processes 1", TRAINER + "os.environ.get('LOCAL_RANK')\n", False),
        ("--num_processes 2", TRAINER, True),
        ("--standalone", TRAINER, True),
        ("", "import torch.distributed as dist\ndist.init_process_group('gloo')\n", True),
        ("", "import os, torch\nprint(os.environ['RANK'])\n", True),
    ],
)
def test_a_lone_cpu_process_has_no_rank_unless_it_needs_one(slicerun, flags, source, has_rank):
    _, workers = plan(slicerun, f"--cpu {flags}", source)
    assert {name in workers[0] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")} == {has_rank}


@pytest.mark.parametrize("by_flag", [False, True])
def test_a_tpu_flag_in_xla_flags_stops_jax_before_it_starts(slicerun, by_flag):
    value = f"--xla_dump_to=/tmp/x {TPU_FLAG}=1\t--megascale_port=1"
    flags = ["--env", f"XLA_FLAGS={value}"] if by_flag else []
    env = {} if by_flag else {"XLA_FLAGS": value}
    launch = "launch", "--virtual", "v5e-1", *flags
    script = slicerun.write("a.py", "print('started')\nif False: import jax\n")
    run = slicerun(*launch, script, env=env, status=2)
    assert f"XLA_FLAGS has {TPU_FLAG}, --megascale_port, which" in run.stderr
    assert "LIBTPU_INIT_ARGS" in run.stderr
    assert not run.stdout
    assert "started" in slicerun(*launch, "--no-checks", script, env=env).stdout


@pytest.mark.parametrize(
    ("flags", "value", "is_named"),
    [
        ("--virtual v4-8", TPU_FLAG, True),
        ("--cpu", TPU_FLAG, False),
        ("--virtual v4-8", "--xla_tpu_detect_nan=true --xla_cpu_enable_fast_math=false", False),
        ("--virtual v4-8", f"--xla_dump_to='a {TPU_FLAG}'", False),
    ],
)
def test_other_jobs_get_a_warning_where_it_matters(slicerun, flags, value, is_named):
    assert ("LIBTPU_INIT_ARGS" in plan(slicerun, flags, env={"XLA_FLAGS": value})[0]) == is_named


@pytest.mark.usefixtures("root")
def test_doctor_finds_a_tpu_flag_in_xla_flags(slicerun):
    (finding,) = findings(slicerun, "variables", env={"XLA_FLAGS": f"{TPU_FLAG}=1"})
    assert finding["kind"] == "bad-xla-flag"
    assert "LIBTPU_INIT_ARGS" in finding["hint"]
