"""An Accelerate loop that saves after each epoch: FOLDER LAST_EPOCH [FOLDER_TO_RESUME_FROM]."""

import random
import sys

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed

folder, last_epoch, *earlier = sys.argv[1:]
accelerator = Accelerator(gradient_accumulation_steps=2)
set_seed(0)
model = torch.nn.Sequential(*(torch.nn.Linear(5, 5) for _ in range(3)))
model[2].weight = model[0].weight
loader = torch.utils.data.DataLoader(torch.randn(16, 5), 2)
optimizer = torch.optim.AdamW(model.parameters(), 0.02)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, total_iters=20)
model, optimizer, loader, schedule = accelerator.prepare(model, optimizer, loader, schedule)

if earlier:
    accelerator.load_state(f"{earlier[0]}/{int(last_epoch) - 1}")
for epoch in range(int(last_epoch) if earlier else 1, int(last_epoch) + 1):
    for x in loader:
        with accelerator.accumulate(model):
            accelerator.backward((model(x) - random.random()).pow(2).mean())
            optimizer.step()
            schedule.step()
            optimizer.zero_grad()
    accelerator.save_state(f"{folder}/{epoch}")
