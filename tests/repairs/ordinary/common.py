"""What the ordinary scripts share. Nothing in this folder knows of TPUs or of slicerun."""

import json
import sys
from pathlib import Path

import torch


def record(folder, rank, **values):
    """Leaves what a rank has seen, for the test to compare."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    Path(folder, f"rank{rank}.json").write_text(json.dumps(values, default=lambda v: v.tolist()))


def run(parts):
    """The command line is FOLDER PART..., and each part gets a folder of its own."""
    folder, *names = sys.argv[1:]
    for name in names:
        parts[name](f"{folder}/{name}")


def points(count, seed=0):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(count, 6, generator=generator)
    y = x.sum(1, keepdim=True) + torch.randn(count, 1, generator=generator)
    return torch.utils.data.TensorDataset(x, y, torch.arange(count))


def network(*middle):
    return torch.nn.Sequential(
        torch.nn.Linear(6, 8), *middle, torch.nn.Tanh(), torch.nn.Linear(8, 1)
    )


def sentences(count, length=8, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return torch.randint(3, 32, (count, length), generator=generator).tolist()


def llama(**settings):
    from transformers import LlamaConfig, LlamaForCausalLM

    config = LlamaConfig(
        vocab_size=32,
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        tie_word_embeddings=True,
        **settings,
    )
    return LlamaForCausalLM(config)
