"""An ordinary Trainer script, for a model with the sizes of Llama 3 8B and no weight files."""

import torch
import transformers

transformers.LlamaConfig(
    vocab_size=128256, intermediate_size=14336, num_key_value_heads=8, max_position_embeddings=8192
).save_pretrained("llama-8b")
model = transformers.AutoModelForCausalLM.from_pretrained("llama-8b", dtype=torch.float32)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(128256, (512, 1024))]
arguments = transformers.TrainingArguments("out", per_device_train_batch_size=1, bf16=True)
transformers.Trainer(model=model, args=arguments, train_dataset=samples).train()
