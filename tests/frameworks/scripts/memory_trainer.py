"""Trains the model in --model_name_or_path, and prints what the device holds after each pass."""

import json
import sys

import torch
import torch_xla
import transformers
from torch_xla.core import xla_model


class Ledger(transformers.TrainerCallback):
    def on_step_end(self, *_arguments, **_keywords):
        torch_xla.sync(wait=True)
        print("RESULT", json.dumps(xla_model.get_memory_info(torch_xla.device())))

    on_substep_end = on_step_end


def main():
    parser = transformers.HfArgumentParser(transformers.TrainingArguments)
    parser.add_argument("--model_name_or_path")
    arguments, more = parser.parse_args_into_dataclasses(sys.argv[1:])
    config = transformers.AutoConfig.from_pretrained(more.model_name_or_path)
    model = transformers.AutoModelForCausalLM.from_config(config)
    data = [{"input_ids": torch.arange(8), "labels": torch.arange(8)}] * 8
    transformers.Trainer(model, arguments, train_dataset=data, callbacks=[Ledger()]).train()


if __name__ == "__main__":
    main()
