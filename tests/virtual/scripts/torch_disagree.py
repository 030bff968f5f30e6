"""Rank 1 forgets a collective, as under `if is_main_process`, and goes on to the next."""

import torch
import torch_xla
import torch_xla.core.xla_model as xm
import torch_xla.runtime as xr


def main(_index):
    value = torch.ones(3).to(torch_xla.device())
    if xr.global_ordinal() != 1:
        print("RESULT", xm.all_reduce("sum", value).cpu())
    xm.rendezvous("end")


if __name__ == "__main__":
    torch_xla.launch(main)
