"""What torch_xla's collectives give in a rehearsal of 16 processes, whose peers are equal."""

import numpy as np
import torch
import torch_xla
import torch_xla.core.xla_model as xm
from checks import run_checks
from observed import assert_read

DEVICE = torch_xla.device()


def true(tensor, expected):
    assert_read(tensor.cpu().numpy(), expected, "true")


def check_collectives():
    own = np.arange(1, 17, dtype=np.float32)
    x = torch.from_numpy(own).to(DEVICE)
    true(xm.all_reduce("sum", x), 16 * own)
    true(xm.all_reduce("max", x), own)
    true(xm.all_reduce("sum", x, groups=np.arange(16).reshape(4, 4).tolist()), 4 * own)
    true(xm.all_gather(x), np.tile(own, 16))
    true(xm.all_gather(x, pin_layout=False), np.tile(own, 16))
    true(xm.reduce_scatter("sum", x, 1.0, 0, 16), [16])
    true(xm.all_to_all(x, 0, 0, 16), np.ones(16))
    true(xm.collective_permute(x, [[15, 0], [0, 1]]), own)


def check_a_small_tensor_in_a_large_bucket():
    large, small = torch.ones(1024, 1024, device=DEVICE), torch.tensor(2.0).to(DEVICE)
    xm.all_reduce("sum", [large, small])
    torch_xla.sync()
    true(small, 32)
    assert_read(large.max().item(), 1, "stand-in")


run_checks(globals())
