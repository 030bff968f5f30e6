"""An ordinary Trainer script, which saves at each step and keeps one checkpoint."""

import os

import torch
import transformers


class Check(transformers.TrainerCallback):
    def on_save(self, args, state, control, model, **_):
        folder = f"{args.output_dir}/checkpoint-{state.global_step}"
        sizes = [os.stat(f"{folder}/{name}") for name in ("model.safetensors", "optimizer.pt")]
        print("SAVED", sorted(os.listdir(args.output_dir)), sum(s.st_blocks * 512 for s in sizes))


arguments = transformers.TrainingArguments(
    "out", per_device_train_batch_size=1, save_steps=1, save_total_limit=1, logging_steps=1,
    max_steps=50, push_to_hub=True, hub_model_id="someone/model",
)  # fmt: skip
model = transformers.AutoModelForCausalLM.from_pretrained("model")
model.save_pretrained("out/initial")
samples = [{"input_ids": row, "labels": row} for row in torch.randint(16, (512, 16))]
transformers.Trainer(model=model, args=arguments, train_dataset=samples, callbacks=[Check]).train()
