"""Prints the bytes that PyTorch saves for the backward pass, for a grid of models and batches.

Each model's config goes into a folder of its own, for `slicerun estimate-memory` to read."""

import itertools
import json

import torch
import transformers

DECODER = {
    "hidden_size": 48,
    "intermediate_size": 136,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
EXPERTS = {**DECODER, "num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 40}
GPT2 = {"n_embd": 48, "n_layer": 3, "n_head": 4}
BERT = {"hidden_size": 48, "intermediate_size": 192, "num_hidden_layers": 3}
BERT["num_attention_heads"] = 4
T5 = {"d_model": 48, "d_ff": 136, "d_kv": 16, "num_heads": 4, "num_layers": 3}
T5.update(num_decoder_layers=2, decoder_start_token_id=0)

MODELS = [
    ("GPT2LMHeadModel", GPT2),
    ("GPT2LMHeadModel", {**GPT2, "attn_pdrop": 0.0, "resid_pdrop": 0.0, "embd_pdrop": 0.0}),
    ("LlamaForCausalLM", DECODER),
    ("LlamaForCausalLM", {**DECODER, "attention_dropout": 0.1, "vocab_size": 4000}),
    ("MistralForCausalLM", {**DECODER, "sliding_window": 16}),
    ("MixtralForCausalLM", {**DECODER, "num_local_experts": 4, "num_experts_per_tok": 2}),
    ("Qwen2ForCausalLM", DECODER),
    ("Qwen2MoeForCausalLM", {**EXPERTS, "shared_expert_intermediate_size": 96}),
    ("Qwen3ForCausalLM", DECODER),
    ("Qwen3MoeForCausalLM", {**EXPERTS, "mlp_only_layers": [0]}),
    ("GemmaForCausalLM", {**DECODER, "num_key_value_heads": 1}),
    ("Gemma2ForCausalLM", DECODER),
    ("Gemma3ForCausalLM", DECODER),
    ("BertForMaskedLM", BERT),
    ("BertForSequenceClassification", BERT),
    ("T5ForConditionalGeneration", T5),
    ("T5ForConditionalGeneration", {**T5, "feed_forward_proj": "gated-gelu"}),
]
BATCHES = [(1, 16), (1, 128), (2, 48), (6, 16), (3, 128)]
DTYPES = {"fp32": torch.float32, "bf16-mixed": torch.float32, "bf16-weights": torch.bfloat16}


def is_cast_weight(tensor):
    """Autocast's copy of a weight, or a view of that."""
    base = tensor if tensor._base is None else tensor._base
    node = base.grad_fn
    is_cast = node is not None and node.name() == "ToCopyBackward0"
    return is_cast and hasattr(node.next_functions[0][0], "variable")


def saved_bytes(model, batch, length, is_mixed):
    """Each storage once, and no weights."""
    storages = {}

    def pack(tensor):
        if not is_cast_weight(tensor):
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    tokens = torch.randint(3, 100, (batch, length))
    classifies = type(model).__name__.endswith("Classification")
    labels = torch.zeros(batch, dtype=torch.long) if classifies else tokens
    with (
        torch.autocast("cpu", torch.bfloat16, enabled=is_mixed),
        torch.autograd.graph.saved_tensors_hooks(pack, lambda tensor: tensor),
    ):
        model(input_ids=tokens, labels=labels)
    for parameter in model.parameters():
        storages.pop(parameter.untyped_storage().data_ptr(), None)
    return sum(storage.nbytes() for storage in storages.values())


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    for number, (name, settings) in enumerate(MODELS):
        kind = getattr(transformers, name)
        config = kind.config_class(**{"vocab_size": 300, **settings}, architectures=[name])
        config.save_pretrained(folder := f"{number}-{name}")
        for precision, dtype in DTYPES.items():
            model = kind._from_config(config, attn_implementation="eager").to(dtype).train()
            saved = {}
            for checkpoints, shape in itertools.product((False, True), BATCHES):
                if checkpoints and not model.is_gradient_checkpointing:
                    model.gradient_checkpointing_enable()
                saved.setdefault(shape, []).append(
                    saved_bytes(model, *shape, precision == "bf16-mixed")
                )
            for shape, pair in saved.items():
                print("RESULT", json.dumps([folder, precision, *shape, pair]))


if __name__ == "__main__":
    main()
