"""Saves a LLaMA with the proportions of the 7B one, at 1/32 of its width: FOLDER LAYERS [tied]."""

import sys

import torch
import transformers

torch.manual_seed(0)
layers = int(sys.argv[2])
config = transformers.LlamaConfig(
    vocab_size=1000 * layers // 32,
    hidden_size=128,
    intermediate_size=344,
    num_hidden_layers=layers,
    num_attention_heads=1,
    tie_word_embeddings="tied" in sys.argv,
)
model = transformers.LlamaForCausalLM(config)
model.save_pretrained(sys.argv[1])
print(model.num_parameters())
