"""An ordinary Accelerate loop with a schedule, accumulation, a ragged last batch and a resume."""

import argparse
import json

import torch
import transformers
from accelerate import Accelerator

parser = argparse.ArgumentParser()
parser.add_argument("--model_name_or_path")
parser.add_argument("--batch_size", type=int, default=1)
parser.add_argument("--samples", type=int, default=24)
parser.add_argument("--save")
arguments = parser.parse_args()

accelerator = Accelerator(gradient_accumulation_steps=2)
model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model_name_or_path)
tokens = torch.randint(16, (arguments.samples, 16), generator=torch.Generator().manual_seed(0))
loader = torch.utils.data.DataLoader(tokens, batch_size=arguments.batch_size)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
# In batches of one device, as when a script counts its steps before prepare.
scheduler = torch.optim.lr_scheduler.LinearLR(
    optimizer, 1, 0, total_iters=32 // arguments.batch_size
)
model, optimizer, loader, scheduler = accelerator.prepare(model, optimizer, loader, scheduler)

losses = []
model.train()
for batch in loader:
    with accelerator.accumulate(model):
        loss = model(input_ids=batch, labels=batch).loss
        accelerator.backward(loss)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad(set_to_none=False)
    losses.append(accelerator.gather_for_metrics(loss.detach()).mean().item())
if arguments.save:
    accelerator.save_state(arguments.save)
    accelerator.load_state(arguments.save)
    with torch.no_grad():
        losses.append(model(input_ids=batch, labels=batch).loss.item())
# A program of its own, after which the tracer reads the memory in use.
torch.ones(3, device=accelerator.device).sum().item()
print("RESULT", json.dumps({"losses": losses, "rate": scheduler.get_last_lr()[0]}))
