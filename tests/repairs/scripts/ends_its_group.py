"""Ends a process group and then its model, often enough to lose the race with its threads."""

import faulthandler
import os
import sys

import torch
import torch.distributed as dist


def train(attempt):
    store = dist.FileStore(f"store{attempt}")
    dist.init_process_group("gloo", store=store, rank=int(os.environ["RANK"]), world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    dist.all_reduce(loss := torch.ones(1))
    dist.barrier()
    del loss
    dist.destroy_process_group()
    del model


sys.setswitchinterval(60)
for attempt in range(int(sys.argv[1])):
    faulthandler.dump_traceback_later(10, exit=True)
    train(attempt)
faulthandler.cancel_dump_traceback_later()
print("ended")
