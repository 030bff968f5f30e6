"""The same, started by torch_xla itself."""

import torch_ranks
import torch_xla
import torch_xla.core.xla_model as xm


def run(_index):
    torch_ranks.main(xm)


if __name__ == "__main__":
    torch_xla.launch(run)
