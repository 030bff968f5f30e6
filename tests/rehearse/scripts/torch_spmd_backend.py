"""What torch_xla's SPMD programs give in a rehearsal of 16 devices."""

import numpy as np
import torch
import torch_xla
import torch_xla.distributed.spmd as xs
import torch_xla.runtime as xr
from checks import run_checks
from observed import assert_read, last_kernels, last_program
from torch_xla.experimental import custom_kernel

xr.use_spmd()
DEVICE = torch_xla.device()
MESH = xs.Mesh(np.arange(16), (16,), ("data",))
xs.set_global_mesh(MESH)


def check_uneven_shards_keep_their_whole_value():
    numbers = torch.ones(50, device=DEVICE).cumsum(0)
    xs.mark_sharding(numbers, MESH, ("data",))
    torch_xla.sync()
    assert_read((numbers * numbers).sum().item(), 42925, "true")


def check_a_large_step_keeps_its_counter_true():
    weight = torch.ones(4096, 4096, dtype=torch.bfloat16, device=DEVICE, requires_grad=True)
    xs.mark_sharding(weight, MESH, ("data", None))
    count = torch.zeros((), device=DEVICE)
    for _ in range(2):
        x = torch.ones(1024, 4096, dtype=torch.bfloat16, device=DEVICE)
        xs.mark_sharding(x, MESH, ("data", None))
        loss = (x @ weight).float().mean()
        loss.backward()
        weight.data -= weight.grad
        weight.grad = None
        count += 3
        torch_xla.sync()
    assert b"all-gather" in last_program() or b"all-reduce" in last_program()
    assert_read(count.item(), 6, "true")
    assert_read(loss.item(), 1, "stand-in")
    assert_read(torch.isfinite(weight).all().item(), True, "stand-in")
    assert_read(torch.isnan(loss).item(), False, "stand-in")


def check_a_kernel_is_counted_for_one_device():
    x = torch.ones(16, 2, 1024, 128, device=DEVICE)
    out = custom_kernel.flash_attention(x, x, x, partition_spec=("data", None, None, None))
    assert_read(out.sum().item(), 1, "stand-in")
    assert [kernel["flops"] for kernel in last_kernels()] == [4 * 2 * 1024 * 1024 * 128]


run_checks(globals())
