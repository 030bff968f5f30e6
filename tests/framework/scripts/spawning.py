"""Starts its own workers, as TorchTPU's documentation does."""

import os

import torch
import training
from torch.tpu import distributed

PER_HOST = 4


def work(local_rank):
    rank = int(os.environ.get("NODE_RANK", "0")) * PER_HOST + local_rank
    size = int(os.environ.get("NNODES", "1")) * PER_HOST
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(local_rank), WORLD_SIZE=str(size))
    training.main()


if __name__ == "__main__":
    distributed.set_tpu_launch_env(nproc_per_node=PER_HOST)
    torch.multiprocessing.spawn(work, nprocs=PER_HOST)
