"""Reads a config from standard input, and prints it in full with the shapes of its parameters."""

from __future__ import annotations

import contextlib
import json
import sys
from typing import Any

# For a config that names no class. Whisper has a CausalLM too, which is only its decoder.
_USUAL_TASKS = (
    "IMAGE_TEXT_TO_TEXT",
    "SPEECH_SEQ_2_SEQ",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "CAUSAL_LM",
    "IMAGE_CLASSIFICATION",
)


def _find_class(transformers: Any, config: Any) -> Any:
    """Only among Transformers' own: a model's code is never run."""
    if config.architectures:
        return getattr(transformers, config.architectures[0])
    tables = [getattr(transformers, f"MODEL_FOR_{task}_MAPPING", {}) for task in _USUAL_TASKS]
    table = next((each for each in tables if type(config) in each), transformers.MODEL_MAPPING)
    found = table[type(config)]
    return found[0] if isinstance(found, tuple) else found


def _describe(settings: dict[str, Any]) -> dict[str, Any]:
    import transformers

    if settings["model_type"] not in transformers.CONFIG_MAPPING:
        sys.exit(f"Transformers {transformers.__version__} does not know it")

    import torch

    config = transformers.AutoConfig.for_model(**settings)
    with torch.device("meta"):
        model = _find_class(transformers, config)(config)
    config.architectures = [type(model).__name__]
    return {
        "version": transformers.__version__,
        "config": json.loads(config.to_json_string(use_diff=False)),
        "shapes": {name: list(weight.shape) for name, weight in model.named_parameters()},
    }


def main(_arguments: list[str]) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        description = _describe(json.load(sys.stdin))
    json.dump(description, sys.stdout)
