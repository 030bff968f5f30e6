"""Writes random configs of every family and class into a folder, with Transformers' counts."""

import json
import random
import sys
from pathlib import Path

import torch
import transformers
from accelerate.utils import calculate_maximum_sizes

DECODER = ["Model", "ForCausalLM", "ForSequenceClassification", "ForTokenClassification"]
ANSWERING = [*DECODER, "ForQuestionAnswering"]
CLASSIFIERS = ANSWERING[2:]
BERT_HEADS = ["ForMaskedLM", "ForPreTraining", "ForNextSentencePrediction", "ForMultipleChoice"]
FAMILIES = {
    "gpt2": ("GPT2", ["Model", "LMHeadModel", "DoubleHeadsModel", *CLASSIFIERS]),
    "llama": ("Llama", ANSWERING),
    "mistral": ("Mistral", ANSWERING),
    "mixtral": ("Mixtral", ANSWERING),
    "qwen2": ("Qwen2", ANSWERING),
    "qwen2_moe": ("Qwen2Moe", ANSWERING),
    "qwen3": ("Qwen3", ANSWERING),
    "qwen3_moe": ("Qwen3Moe", ANSWERING),
    "gemma": ("Gemma", DECODER),
    "gemma2": ("Gemma2", DECODER),
    "gemma3_text": ("Gemma3", ["TextModel", "ForCausalLM", "TextForSequenceClassification"]),
    "gemma3": ("Gemma3", ["Model", "ForConditionalGeneration", "ForSequenceClassification"]),
    "bert": ("Bert", ["Model", "LMHeadModel", *BERT_HEADS, *CLASSIFIERS]),
    "t5": ("T5", ["Model", "EncoderModel", "ForConditionalGeneration", *CLASSIFIERS]),
}
FLAGS = ["attention_bias", "mlp_bias", "qkv_bias", "tie_word_embeddings", "summary_use_proj"]
FLAGS += ["summary_proj_to_labels", "token_classification_bias"]


def some(rng, **keys):
    """Leaves keys out at random, so that the defaults are compared too."""
    return {key: value for key, value in keys.items() if rng.random() < 0.7}


def draw(rng, kind):
    """Each family also gets keys that it must ignore."""
    if kind == "gemma3":
        tower = {"hidden_size": 12 * rng.randint(1, 9), "intermediate_size": rng.randint(1, 99)}
        tower |= {"image_size": rng.randint(64, 99), "patch_size": rng.randint(2, 4)}
        tower |= {"num_channels": rng.randint(1, 4), "vision_use_head": rng.random() < 0.5}
        return {
            "text_config": draw(rng, "gemma3_text"),
            "vision_config": {"num_hidden_layers": rng.randint(1, 2), **some(rng, **tower)},
            **some(rng, tie_word_embeddings=rng.random() < 0.5, num_labels=rng.randint(1, 9)),
        }
    heads, layers = rng.choice([2, 4, 8]), rng.randint(1, 4)
    hidden, width = 96 * rng.randint(1, 9), rng.randint(1, 3000)
    config = some(rng, vocab_size=rng.randint(3, 9000), **{f: rng.random() < 0.5 for f in FLAGS})
    labels = {str(i): f"label {i}" for i in range(rng.randint(1, 9))}
    config |= rng.choice([{}, {"num_labels": len(labels)}, {"id2label": labels}])
    if kind in ("gpt2", "bert"):
        config["is_decoder"] = config["add_cross_attention"] = rng.random() < 0.3
    if kind == "gpt2":
        sizes = some(rng, n_embd=hidden, n_head=heads, n_positions=rng.randint(1, 9000))
        return config | sizes | some(rng, n_inner=rng.choice([None, width])) | {"n_layer": layers}
    if kind == "t5":
        config.pop("tie_word_embeddings", None)  # see untied_t5
        config |= some(rng, d_model=hidden, d_ff=width, d_kv=rng.randint(1, 99), num_heads=heads)
        config |= some(rng, feed_forward_proj=rng.choice(["relu", "gated-gelu", "gated-silu"]))
        config |= some(rng, num_decoder_layers=rng.choice([None, 1, 3]))
        config |= some(rng, relative_attention_num_buckets=rng.randint(2, 99))
        return config | {"num_layers": layers}
    config |= some(rng, hidden_size=hidden, intermediate_size=width, num_attention_heads=heads)
    config |= some(rng, num_key_value_heads=rng.choice([1, 2]), head_dim=2 * rng.randint(1, 40))
    config |= some(rng, max_position_embeddings=rng.randint(1, 900), type_vocab_size=layers)
    if kind in ("llama", "qwen2", "qwen3") and rng.random() < 0.3:
        config["num_key_value_heads"] = None
    if kind == "mixtral":
        config |= some(rng, num_local_experts=rng.randint(2, 9))
    if kind.endswith("moe"):
        config |= some(rng, num_experts=rng.randint(2, 9), decoder_sparse_step=rng.randint(1, 2))
        config |= some(rng, mlp_only_layers=rng.sample(range(5), 2))
        config |= some(rng, moe_intermediate_size=rng.randint(1, 99))
        config |= some(rng, shared_expert_intermediate_size=rng.randint(1, 99))
    return config | {"num_hidden_layers": layers}


def measure(path, model):
    for module in model.modules():
        module._buffers.clear()
    return {
        "path": str(path),
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "largest_layer": calculate_maximum_sizes(model)[1][0],
    }


def build(folder, name, config, rewrite=False):
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"architectures": [name], **config}))
    loaded = transformers.AutoConfig.from_pretrained(folder)
    if rewrite:
        loaded.save_pretrained(folder)
    with torch.device("meta"):
        return measure(folder, getattr(transformers, name)(loaded))


def untied_t5(folder):
    """Transformers 5 unties a T5's head only as it loads weights that have one."""
    config = transformers.T5Config(vocab_size=99, d_model=16, d_ff=8, d_kv=4, num_layers=1)
    model = transformers.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(torch.rand(99, 16))
    model.save_pretrained(folder)
    saved = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(saved | {"tie_word_embeddings": False}))
    return measure(folder, type(model).from_pretrained(folder))


def stored(folder, kind):
    """A model of an unknown family, in several files as Transformers saves it."""
    sizes = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 3, "vocab_size": 99}
    config = transformers.AutoConfig.for_model(kind, intermediate_size=32, ffn_dim=32, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(config)
    model.save_pretrained(folder, max_shard_size="20KB")
    return measure(folder, model)


def main(root, rounds):
    transformers.logging.set_verbosity_error()
    rng = random.Random(0)
    cases = [untied_t5(root / "untied"), *(stored(root / k, k) for k in ("opt", "gpt_neox"))]
    for kind, (prefix, suffixes) in FAMILIES.items():
        cases.append(build(root / kind, prefix + suffixes[1], {"model_type": kind}))
        for number, suffix in enumerate(suffixes * rounds):
            config = {"model_type": kind, **draw(rng, kind)}
            folder = root / f"{kind}-{number}"
            cases.append(build(folder, prefix + suffix, config, rewrite=rng.random() < 0.3))
    (root / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
