"""FSDP2 as it is written for GPUs and torchrun. The checks of single idioms share its launch."""

import os

import idioms
import problem
import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.utils.data import DataLoader, DistributedSampler

device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}")
torch.cuda.set_device(device)
dist.init_process_group(backend="cuda:nccl,cpu:gloo", device_id=device)
mesh = init_device_mesh("cuda", (dist.get_world_size(),))

model = problem.make_model()
for part in model[0], model:
    fully_shard(part, mesh=mesh)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.05)
data = problem.make_data()
sampler = DistributedSampler(data, shuffle=False)
for inputs, targets in DataLoader(data, problem.BATCH // mesh.size(), sampler=sampler):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs.to(device)), targets.to(device)).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
    optimizer.step()
torch.cuda.synchronize()
assert all(2 * p.to_local().numel() == p.numel() for p in model.parameters())
problem.report("fsdp", [p.full_tensor() for p in model.parameters()])

idioms.check_all()
dist.destroy_process_group()
