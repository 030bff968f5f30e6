"""DDP as it is written for GPUs, with a process for each that the script starts itself."""

import problem
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from torch.cuda.amp import GradScaler
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler


class Trainer:
    def __init__(self, model, device):
        self.device = device
        self.optimizer = torch.optim.AdamW(model.parameters(), lr=0.05, fused=True)
        self.model = DistributedDataParallel(model.cuda(device), device_ids=[device])
        self.scaler = GradScaler()

    def step(self, inputs, targets):
        inputs = inputs.to(self.device, non_blocking=True)
        targets = targets.cuda(non_blocking=True)
        self.optimizer.zero_grad()
        self.scaler.scale(torch.nn.functional.mse_loss(self.model(inputs), targets)).backward()
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 0.5)
        self.scaler.step(self.optimizer)
        self.scaler.update()


def work(rank, size):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", rank=rank, world_size=size)
    data = problem.make_data()
    sampler = DistributedSampler(data, shuffle=False)
    trainer = Trainer(problem.make_model(), device=rank)
    for batch in DataLoader(data, problem.BATCH // size, sampler=sampler, pin_memory=True):
        trainer.step(*batch)
    if trainer.device == 0:
        torch.save(trainer.model.module.state_dict(), "ddp.pt")
    dist.barrier(device_ids=[rank])
    dist.destroy_process_group()


if __name__ == "__main__":
    assert torch.cuda.is_available()
    torch.manual_seed(0)
    torch.cuda.manual_seed_all(0)
    print("training on", torch.cuda.device_count(), torch.cuda.get_device_name(0))
    mp.spawn(work, args=(torch.cuda.device_count(),), nprocs=torch.cuda.device_count())
    problem.report("ddp", torch.load("ddp.pt", map_location="cpu").values())
