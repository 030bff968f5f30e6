"""Commands written for torchrun and Accelerate."""

import json
import os

import pytest


@pytest.fixture
def plan(slicerun):
    def dry_run(flags, source="import torch\n", **options):
        script = slicerun.write("train.py", source)
        result = slicerun("launch", "--dry-run", "--json", *flags.split(), script, **options)
        dry_run.stderr = result.stderr
        return [process["env"] for process in json.loads(result.stdout)["processes"]]

    return dry_run


@pytest.fixture
def gpus(slicerun):
    """A machine with four NVIDIA GPUs, as far as its device files go."""
    for name in ("nvidia0", "nvidia1", "nvidia2", "nvidia3", "nvidiactl", "nvidia-uvm"):
        slicerun.write(f"root/dev/{name}", "")
    slicerun.env["SLICERUN_VIRTUAL_HOST"] = str(slicerun.folder / "root")
    slicerun.env.pop("CUDA_VISIBLE_DEVICES", None)


@pytest.mark.usefixtures("gpus")
@pytest.mark.parametrize(
    ("flags", "visible", "count"),
    [
        ("", None, 4),
        ("--multi_gpu", None, 4),
        ("--multi_gpu --gpu_ids 1,3", None, 2),
        ("--multi_gpu --gpu_ids all", "0,1,2", 3),
        ("--multi_gpu --env CUDA_VISIBLE_DEVICES=2,3", None, 2),
        ("--num_processes 2", None, 2),
        ("--nproc-per-node gpu", "3,GPU-5ebe9f43", 2),
        ("--nproc-per-node auto", "0,2,-1,1", 2),
        ("--nproc-per-node auto", "1,7,2", 1),
        ("--nproc-per-node auto", "", len(os.sched_getaffinity(0))),
        ("--nproc-per-node cpu", None, len(os.sched_getaffinity(0))),
        ("--standalone", None, 1),
        ("--multi_gpu --hosts a.invalid,b.invalid", None, 8),
    ],
)
def test_gpus_are_counted(plan, flags, visible, count):
    workers = plan(flags, env={} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert [(w["RANK"], w["WORLD_SIZE"]) for w in workers] == [
        (str(rank), str(count)) for rank in range(count)
    ]


@pytest.mark.usefixtures("gpus")
def test_a_jax_script_keeps_all_gpus_in_one_process(plan):
    (worker,) = plan("--gpu_ids 1,3", source="import jax")
    assert worker["CUDA_VISIBLE_DEVICES"] == "1,3"
    assert "RANK" not in worker


def test_amd_gpus_are_counted_without_the_cpu_nodes(slicerun, plan):
    for node, gpu_id in enumerate([0, 0, 5201, 917, 33]):
        slicerun.write(f"root/sys/class/kfd/kfd/topology/nodes/{node}/gpu_id", f"{gpu_id}\n")
    env = {"SLICERUN_VIRTUAL_HOST": str(slicerun.folder / "root")}
    assert len(plan("--multi_gpu", env=env)) == 3
    assert len(plan("--multi_gpu", env={**env, "HIP_VISIBLE_DEVICES": "0,2"})) == 2


@pytest.mark.parametrize(
    ("flags", "cause", "next_step"),
    [
        ("--multi_gpu", "no GPU was found", "--cpu"),
        ("--nproc-per-node gpu", "no GPU was found", "--cpu"),
        ("--nproc-per-node 0", "not '0'", "auto"),
        ("--nproc-per-node gpu --virtual v4-8", "on a TPU", "auto"),
        ("--nproc-per-node 2 --num_processes 2", "exclude each other", ""),
        ("--multi_gpu --cpu", "--cpu and --multi_gpu exclude", ""),
        ("--use_fsdp --virtual v4-8", "--virtual and --use_fsdp exclude", ""),
        ("--fsdp_version 2", "needs --use_fsdp", ""),
        ("--nnodes 1:4", "--nnodes 1:4 is not supported", "--max_restarts"),
        ("--nnodes 2:1", "not '2:1'", ""),
        ("--nnodes 2 --num_machines 3", "disagree", ""),
        ("--nnodes 2 --standalone", "exclude each other", ""),
        ("--nnodes 2 --node-rank 2", "--node-rank makes this host number 2", ""),
        ("--nnodes 2 --rdzv-backend c10d --rdzv-endpoint a:1", "c10d is not supp", "--node-rank"),
        ("--rdzv-backend etcd-v2", "--rdzv-backend etcd-v2 is not supported", "--hosts"),
        ("--rdzv-endpoint a:b", "not 'a:b'", "HOST:PORT"),
        ("--master 1", "--master-addr or --master-port", ""),
        ("--redirects 3", "--redirects 3 is not supported", "--detach"),
        ("--zero3_init_flag true", "--zero3_init_flag is not supported", "DeepSpeed"),
        ("--dynamo_backend inducter", "not 'inducter'", "inductor"),
    ],
)
def test_what_cannot_be_done_is_refused_by_name(slicerun, flags, cause, next_step):
    script = slicerun.write("ok.py", "print('started')")
    env = {"CUDA_VISIBLE_DEVICES": ""}
    result = slicerun("launch", *flags.split(), script, env=env, status=2)
    assert result.stdout == ""
    assert cause in result.stderr
    assert next_step in result.stderr


@pytest.mark.parametrize(
    ("endpoint", "address", "port"),
    [("head:400", "head", "400"), ("head", "head", "29400"), ("[fd00::1]:7", "fd00::1", "7")],
)
def test_a_c10d_job_takes_its_rank_from_the_scheduler(plan, endpoint, address, port):
    flags = f"--nnodes=2:2 --nproc=2 --rdzv_backend=c10d --rdzv_endpoint={endpoint}"
    workers = plan(flags, env={"JOB_COMPLETION_INDEX": "1"})
    assert [(w["RANK"], w["MASTER_ADDR"], w["MASTER_PORT"]) for w in workers] == [
        (rank, address, port) for rank in "23"
    ]


def test_pet_variables_give_way_to_flags(plan):
    env = {"PET_NNODES": "2", "PET_NODE_RANK": "1", "PET_NPROC_PER_NODE": "3"}
    assert [w["RANK"] for w in plan("", env=env)] == ["3", "4", "5"]
    assert [w["RANK"] for w in plan("--nproc-per-node 1", env=env)] == ["1"]
    assert [w["RANK"] for w in plan("--cpu --num_processes 2", env=env)] == ["0", "1"]
    assert "not using PET_NNODES" in plan.stderr


def test_python_exec_names_the_interpreter(slicerun):
    script = slicerun.write("ok.py", "")
    assert "/none" in slicerun("launch", script, env={"PYTHON_EXEC": "/none"}, status=2).stderr


def test_torchruns_commands_skip_accelerates_default_config(slicerun, plan):
    config = "distributed_type: DEEPSPEED\nmixed_precision: fp16\n"
    slicerun.write(".huggingface/accelerate/default_config.yaml", config)
    (worker,) = plan("--standalone")
    assert "ACCELERATE_MIXED_PRECISION" not in worker


def test_flags_beat_a_section_and_an_unused_one_is_named(slicerun, plan):
    slicerun.write(
        "c.yaml",
        "distributed_type: MULTI_GPU\nnum_processes: 2\ngpu_ids: 1,3\nenable_cpu_affinity: true\n"
        "dynamo_config: {dynamo_backend: EAGER}\nfsdp_config: {fsdp_version: 2}\n",
    )
    _, worker = plan("--config_file c.yaml --dynamo_backend inductor")
    assert worker["ACCELERATE_DYNAMO_BACKEND"] == "INDUCTOR"
    assert (worker["CUDA_VISIBLE_DEVICES"], worker["ACCELERATE_CPU_AFFINITY"]) == ("1,3", "1")
    assert "FSDP_VERSION" not in worker
    assert "c.yaml:6: fsdp_config is not used" in plan.stderr


@pytest.mark.parametrize(
    ("name", "value"),
    [("XRT_TPU_CONFIG", "localservice;0;localhost:51011"), ("PJRT_DEVICE", "xrt")],
)
@pytest.mark.parametrize("place", [(), ("--virtual", "v5e-1")])
def test_xrt_is_explained_and_kept_from_the_workers(slicerun, place, name, value):
    result = slicerun("launch", *place, "--no_python", "env", env={name: value})
    assert f"XRT is asked for ({name}), and it is gone" in result.stderr
    assert f"{name}={value}" not in result.stdout
