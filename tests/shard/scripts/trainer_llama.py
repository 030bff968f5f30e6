"""An ordinary Trainer script. It knows nothing of TPUs."""

import json
from dataclasses import dataclass

import torch
import transformers


@dataclass
class Arguments:
    model_name_or_path: str
    samples: int = 96
    model_max_length: int = 16


def train():
    parser = transformers.HfArgumentParser((Arguments, transformers.TrainingArguments))
    own, arguments = parser.parse_args_into_dataclasses()
    model = transformers.AutoModelForCausalLM.from_pretrained(own.model_name_or_path)
    shape = own.samples, own.model_max_length
    tokens = torch.randint(16, shape, generator=torch.Generator().manual_seed(0))
    samples = [{"input_ids": row, "labels": row} for row in tokens]
    trainer = transformers.Trainer(
        model=model, args=arguments, train_dataset=samples, eval_dataset=samples[:11]
    )
    trainer.train(resume_from_checkpoint=arguments.resume_from_checkpoint)
    result = {"losses": [log["loss"] for log in trainer.state.log_history if "loss" in log]}
    if arguments.do_eval:
        result["eval_loss"] = trainer.evaluate()["eval_loss"]
    trainer.save_model()
    print("RESULT", json.dumps(result))


if __name__ == "__main__":
    train()
