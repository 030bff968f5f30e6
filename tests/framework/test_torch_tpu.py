"""How TorchTPU scripts are told apart and planned. Nothing here imports it."""

import json
import venv

import pytest

NAMED = "import torch_tpu\n"
SPAWNS = "from torch.tpu import distributed as d\nd.set_tpu_launch_env()\n"


@pytest.fixture
def plan(slicerun):
    def dry_run(source, *flags):
        result = slicerun("launch", "--dry-run", "--json", *flags, slicerun.write("t.py", source))
        dry_run.stderr = result.stderr
        return [process["env"] for process in json.loads(result.stdout)["processes"]]

    return dry_run


@pytest.mark.parametrize(
    ("source", "is_recognised"),
    [
        (NAMED, True),
        ("from torch_tpu._internal import sync", True),
        ("import torch.tpu", True),
        ("from torch import tpu", True),
        ("import torch as t\nt.tpu.synchronize()", True),
        ("import torch\nd = torch.device('tpu')", True),
        ('\ufefffrom torch import device\r\ndevice(\r\n  "tpu:0")', True),
        ("import torch\ntorch.set_default_device('tpu')", True),
        ("import torch\nNet().to('tpu')", True),
        ("import torch.distributed as d\nd.init_process_group(backend='tpu_dist')", True),
        ("import jax, torch_tpu", True),
        ("import torch\n# import torch_tpu\n'torch.device(\"tpu\")'", False),
        ("import torch, torch_tpu_tools", False),
        ("import torch, jax\njax.devices('tpu')", False),
        ("import torch\nparser.add_argument('--device', default='tpu')", False),
        ("import torch\nx.to('tpus')", False),
        ("import torch_xla, torch_tpu", False),
    ],
)
def test_a_script_is_recognised_by_what_only_torch_tpu_has(plan, source, is_recognised):
    plan(source, "--virtual", "v6e-4")
    assert ("for TorchTPU" in plan.stderr) == is_recognised


@pytest.mark.parametrize(
    ("source", "installed", "is_chosen"),
    [
        ("import torch", "torch_tpu", True),
        ("from accelerate import Accelerator\nAccelerator()", "torch_tpu", True),
        ("from transformers import Trainer", "torch_tpu", True),
        ("import torch", "torch_tpu torch_xla", False),
        ("import torch", "", False),
        ("import torch_xla", "torch_tpu", False),
        ("try:\n    import torch_xla\nexcept ImportError:\n    pass", "torch_tpu", True),
        ("import torch_xla\ntorch_xla.launch(print)", "torch_tpu", False),
        ("import jax, torch\njax.jit(abs)", "torch_tpu", False),
    ],
)
def test_a_torch_script_gets_it_where_it_is_the_only_backend(
    slicerun, plan, source, installed, is_chosen
):
    venv.create(slicerun.folder / "env", symlinks=True)
    (packages,) = slicerun.folder.glob("env/lib/*/site-packages")
    for name in installed.split():
        (packages / f"{name}-1.0.dist-info").mkdir()
    plan(source, "--virtual", "v6e-4", "--python", "env/bin/python")
    assert ("for TorchTPU" in plan.stderr) == is_chosen


@pytest.mark.parametrize(
    ("kind", "topology", "per_host"),
    [("v5p-16", "2,2,2", 4), ("tpu7x-16", "2,2,2,2", 8)],
)
def test_each_device_of_a_pod_gets_a_rank_and_an_address(plan, kind, topology, per_host):
    hosts = "a.invalid", "b.invalid"
    processes = plan(NAMED, "--hosts", ",".join(hosts), "--accelerator-type", kind)
    assert len(processes) == 2 * per_host
    for rank, env in enumerate(processes):
        host, local_rank = divmod(rank, per_host)
        wanted = {
            "RANK": str(rank),
            "LOCAL_RANK": str(local_rank),
            "WORLD_SIZE": str(len(processes)),
            "MASTER_ADDR": hosts[0],
            "MASTER_PORT": "29500",
            "TORCH_TPU_TOPOLOGY": topology,
            "TORCH_TPU_DEVICES_PER_HOST": str(per_host),
            "TPU_VISIBLE_DEVICES": str(local_rank),
        }
        assert {name: env[name] for name in wanted} == wanted
        addresses = env["TORCH_TPU_SLICEBUILDER_ADDRESSES"].split(",")
        assert len(set(addresses)) == len(processes)
        assert addresses[rank].split(":")[0] == hosts[host]


@pytest.mark.parametrize(
    ("kind", "flags", "devices"),
    [
        ("v5p-8", ["--chips", "2,3"], "23"),
        ("tpu7x-8", ["--chips", "1"], "23"),
        ("tpu7x-8", ["--num_processes", 1], "0"),
    ],
)
def test_part_of_a_host_keeps_to_its_own_chips_and_ports(plan, kind, flags, devices):
    processes = plan(NAMED, "--virtual", kind, *flags)
    assert [env["TPU_VISIBLE_DEVICES"] for env in processes] == list(devices)
    addresses = ",".join(f"localhost:{8476 + int(device)}" for device in devices)
    assert {env["TORCH_TPU_SLICEBUILDER_ADDRESSES"] for env in processes} == {addresses}


def test_a_script_that_spawns_is_told_only_what_it_cannot_find_out(plan):
    (alone,) = plan(SPAWNS, "--virtual", "v6e-4")
    assert "d.set_tpu_launch_env at" in plan.stderr
    assert "TORCH_TPU_TOPOLOGY" not in alone
    pod = plan(SPAWNS, "--virtual", "v5p-16")
    assert [(e["NODE_RANK"], e["NNODES"], e["TORCH_TPU_TOPOLOGY"]) for e in pod] == [
        (rank, "2", "2,2,2") for rank in "01"
    ]
    assert "RANK" not in pod[0]


@pytest.mark.parametrize(
    ("source", "is_open"),
    [
        ("import torch", True),
        ("import accelerate, torch_tpu", True),
        ("import torch_xla", False),
        ("import jax", False),
    ],
)
def test_its_variables_go_to_any_script_that_may_use_it(plan, source, is_open):
    assert ("TORCH_TPU_TOPOLOGY" in plan(source, "--virtual", "v6e-4")[0]) == is_open


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("v2-8", "TorchTPU cannot use this v2-8"),
        ("v3-8", "TorchTPU cannot use this v3-8"),
        ("v4-8", "under /dev/vfio"),
        ("v6e-1", "pip install torch-tpu"),
    ],
)
def test_what_cannot_work_is_refused_before_the_script_runs(slicerun, kind, said):
    script = slicerun.write("t.py", "print('started')\n" + NAMED)
    result = slicerun("launch", "--virtual", kind, script, status=2)
    assert said in result.stderr
    assert "started" not in result.stdout
