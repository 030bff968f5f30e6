"""Trains the model in --model_name_or_path, and prints what the device holds after each pass."""

import json
import sys
import time

import torch
import torch_xla
import transformers
from torch_xla.core import xla_model


def settled_memory():
    """torch_xla's thread lets go of a program's inputs only after it has ended the wait."""
    torch_xla.sync(wait=True)
    last = None
    while (memory := xla_model.get_memory_info(torch_xla.device())) != last:
        last = memory
        time.sleep(1)
    return memory


class Ledger(transformers.TrainerCallback):
    def on_step_end(self, *_arguments, **_keywords):
        print("RESULT", json.dumps(settled_memory()))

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
