"""Fine-tunes a pretrained GPT-2 on text files, with an ordinary Accelerate training loop."""

import argparse
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

LICENSES = Path("/usr/share/common-licenses")


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    default_text = [LICENSES / name for name in ("Apache-2.0", "GPL-2", "GPL-3")]
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--text", type=Path, nargs="+", default=default_text)
    parser.add_argument("--steps", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=2, help="for each device")
    parser.add_argument("--length", type=int, default=32, help="tokens in each example")
    parser.add_argument("--learning-rate", type=float, default=1e-4)
    parser.add_argument("--dropout", type=float, default=0.1)
    parser.add_argument("--output", type=Path, help="a folder to save the weights in")
    return parser.parse_args()


def read_examples(tokenizer, paths, length, count):
    """Draws `count` passages of `length` tokens, the same ones in every process."""
    text = " ".join(word for path in paths for word in path.read_text().split())
    tokens = torch.tensor(tokenizer(text, verbose=False).input_ids)
    passages = tokens.unfold(0, length, 1)
    generator = torch.Generator().manual_seed(0)
    return passages[torch.randint(len(passages), (count,), generator=generator)]


def main():
    arguments = parse_arguments()
    accelerator = Accelerator()
    set_seed(0, device_specific=True)

    dropouts = dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), arguments.dropout)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, **dropouts)
    optimizer = torch.optim.AdamW(model.parameters(), arguments.learning_rate)

    tokenizer = AutoTokenizer.from_pretrained(arguments.model)
    count = arguments.steps * arguments.batch_size * accelerator.num_processes
    examples = read_examples(tokenizer, arguments.text, arguments.length, count)
    loader = DataLoader(examples, arguments.batch_size)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)

    accelerator.print(f"Fine-tuning on {accelerator.num_processes} x {accelerator.device.type}")
    model.train()
    for step, batch in enumerate(loader, 1):
        loss = model(batch, labels=batch).loss
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        mean = accelerator.gather(loss.detach()).mean().item()
        accelerator.print(f"step {step:3}/{arguments.steps}  loss {mean:.5f}")

    if arguments.output:
        accelerator.save_model(model, arguments.output)


if __name__ == "__main__":
    main()
