"""What scripts that were written for DDP do, and sharding would break: FOLDER PART..."""

import os
import sys

import torch
import transformers
from accelerate import Accelerator
from accelerate.utils import set_seed


def gpt2():
    """Tied, and with a vocabulary that no number of devices divides."""
    set_seed(0)
    no_dropout = {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
    config = transformers.GPT2Config(
        vocab_size=31, n_positions=8, n_embd=16, n_layer=2, n_head=2, **no_dropout
    )
    return transformers.GPT2LMHeadModel(config)


def tokens(accelerator):
    generator = torch.Generator().manual_seed(accelerator.process_index)
    return torch.randint(31, (2, 6), generator=generator).to(accelerator.device)


class Scaled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(6, 5), torch.nn.Linear(5, 1))
        self.scale = torch.nn.Parameter(torch.tensor(0.5))

    def forward(self, x):
        return (self.scale * self.layers(x.float())).pow(2).mean()


def lone_saves(folder):
    """The first rank saves while the others go on, wait, or have ended."""
    accelerator = Accelerator()
    set_seed(0)
    model = Scaled()
    weights = list(model.parameters())
    optimizer = torch.optim.Adagrad(weights, 0.1)
    model = accelerator.prepare(model)
    optimizer = accelerator.prepare(optimizer)
    for step in range(2):
        accelerator.backward(model(tokens(accelerator)))
        norm = (torch.nn.utils if step else accelerator).clip_grad_norm_(weights, 0.1)
        if accelerator.is_main_process:
            torch.save(norm.item(), f"{folder}/norm{step}.pt")
            torch.save(accelerator.unwrap_model(model).state_dict(), f"{folder}/before{step}.pt")
        optimizer.step()
        optimizer.zero_grad()
        if accelerator.is_main_process:
            torch.save(optimizer.state_dict(), f"{folder}/optimizer{step}.pt")
    accelerator.wait_for_everyone()
    if accelerator.is_main_process:
        torch.save(accelerator.unwrap_model(model).cpu().state_dict(), f"{folder}/last.pt")


def factored(folder):
    accelerator = Accelerator()
    set_seed(0)
    model = Scaled().layers
    optimizer = transformers.Adafactor(model.parameters(), 0.1, relative_step=False)
    model, optimizer = accelerator.prepare(model, optimizer)
    for _ in range(2):
        accelerator.backward(model(tokens(accelerator).float()).pow(2).mean())
        optimizer.step()
        optimizer.zero_grad()
        accelerator.save_state(folder)
        accelerator.wait_for_everyone()
        accelerator.load_state(folder)


def mixed_precision(folder):
    from peft import LoraConfig, get_peft_model

    accelerator = Accelerator(mixed_precision="bf16")
    config = LoraConfig(r=2, task_type="CAUSAL_LM", fan_in_fan_out=True, bias="all")
    model = get_peft_model(gpt2(), config)
    model, optimizer = accelerator.prepare(model, torch.optim.SGD(model.parameters(), 0.5))
    ids, losses = tokens(accelerator), []
    for _ in range(3):
        loss = model(input_ids=ids, labels=ids).loss
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(accelerator.reduce(loss.detach(), "mean").item())
    model = accelerator.unwrap_model(model).eval()
    generated = model.generate(input_ids=ids, max_new_tokens=1, pad_token_id=0)
    if accelerator.is_main_process:
        found = {"losses": losses, "shape": list(generated.shape), "weights": model.state_dict()}
        torch.save(found, f"{folder}/found.pt")
    bias = model.get_base_model().transformer.h[0].ln_1.bias.detach().cpu()
    first, *others = accelerator.gather(bias[None].to(accelerator.device)).tolist()
    assert all(other == first for other in others)


def lone_run(folder):
    accelerator = Accelerator()
    model = accelerator.prepare(Scaled())
    try:
        if accelerator.is_main_process:
            model(tokens(accelerator))
        accelerator.wait_for_everyone()
    except RuntimeError as error:
        with open(f"{folder}/{accelerator.process_index}.txt", "w") as file:
            file.write(str(error))


def late_save(folder):
    accelerator = Accelerator()
    model = accelerator.prepare(gpt2())
    accelerator.end_training()
    if accelerator.is_main_process:
        accelerator.unwrap_model(model).save_pretrained(folder)


for part in sys.argv[2:]:
    os.makedirs(f"{sys.argv[1]}/{part}", exist_ok=True)
    globals()[part](f"{sys.argv[1]}/{part}")
