"""A Transformers Trainer script, with a tiny model."""

import json

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def main():
    torch.manual_seed(0)
    model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_embd=16, n_layer=1, n_head=2))
    rows = [torch.arange(16) + i % 8 for i in range(64)]
    arguments = TrainingArguments(
        "output",
        max_steps=4,
        per_device_train_batch_size=2,
        learning_rate=0.01,
        lr_scheduler_type="constant",
        optim="adamw_torch",  # the default is fused, which XLA lacks
        logging_steps=1,
        save_strategy="no",
    )
    trainer = Trainer(model, arguments, train_dataset=[{"input_ids": r, "labels": r} for r in rows])
    trainer.train()
    facts = {
        "rank": arguments.process_index,
        "weights": model.lm_head.weight.sum().item(),
        "losses": [entry["loss"] for entry in trainer.state.log_history if "loss" in entry],
    }
    print("RESULT", json.dumps(facts))


if __name__ == "__main__":
    main()
