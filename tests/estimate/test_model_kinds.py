"""Adapters, quantized checkpoints and image models."""

import json
import math

import pytest

from model_files import LLAMA_7B, LLAMA_7B_PARAMETERS, Hub, framed, safetensors

WIDTHS = {"U8": 1, "I8": 1, "F8_E4M3": 1, "F16": 2, "I32": 4}
ADAPTER = {"layers.0.q_proj.lora_A.weight": [8, 4096], "layers.0.q_proj.lora_B.weight": [4096, 8]}


def estimate(slicerun, *words, **options):
    return json.loads(slicerun("estimate-memory", *words, "--json", **options).stdout)


def mixed(tensors):
    header, end = {}, 0
    for name, (dtype, *shape) in tensors.items():
        begin, end = end, end + WIDTHS[dtype] * math.prod(shape)
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [begin, end]}
    return framed(header, end)


# Each is a 64 x 32 matrix.
QUANTIZED = {
    "mxfp4": ({}, {"w_blocks": ("U8", 64, 1, 16), "w_scales": ("U8", 64, 1)}),
    "gptq": (
        {"bits": 8},
        {"qweight": ("I32", 8, 64), "qzeros": ("I32", 1, 16), "scales": ("F16", 1, 64)}
        | {"g_idx": ("I32", 32)},
    ),
    "awq": ({"w_bit": 4}, {"qweight": ("I32", 32, 8), "scales": ("F16", 1, 64)}),
    "nf4": (
        {},
        {"weight": ("U8", 1024, 1), "weight.absmax": ("U8", 32), "weight.quant_map": ("F16", 16)}
        | {"weight.quant_state.bitsandbytes__nf4": ("U8", 80)},
    ),
    "int8": ({}, {"weight": ("I8", 64, 32), "SCB": ("F16", 64)}),
    "fp8": ({}, {"weight": ("F8_E4M3", 64, 32), "weight_scale_inv": ("F16", 1, 1)}),
    "compressed": (
        {"config_groups": {"group_0": {"weights": {"num_bits": 2}}}},
        {"weight_packed": ("I32", 64, 2), "weight_scale": ("F16", 64, 1)},
    ),
}


@pytest.mark.parametrize("method", QUANTIZED)
def test_packed_weights_count_as_what_they_hold(slicerun, method):
    settings, tensors = QUANTIZED[method]
    stored = {f"layers.0.up.{name}": tensor for name, tensor in tensors.items()}
    slicerun.write("model.safetensors", mixed(stored | {"norm.weight": ("F16", 32)}))
    config = {"model_type": "novel", "quantization_config": settings}
    slicerun.write("config.json", json.dumps(config))
    assert estimate(slicerun, ".")["parameters"] == 64 * 32 + 32


def write_adapter(slicerun, base):
    slicerun.write("tuned/adapter_config.json", json.dumps({"base_model_name_or_path": base}))
    slicerun.write("tuned/adapter_model.safetensors", safetensors(ADAPTER))


@pytest.mark.parametrize("name", ["", "adapter_config.json", "adapter_model.safetensors"])
def test_an_adapter_brings_its_frozen_base(slicerun, name):
    write_adapter(slicerun, "base")
    slicerun.write("base/config.json", json.dumps(LLAMA_7B))
    answer = estimate(slicerun, f"tuned/{name}", "--precision", "bf16-weights")
    plan, trained = answer["plans"][0], 2 * 8 * 4096
    assert (answer["parameters"], answer["adapter_parameters"]) == (LLAMA_7B_PARAMETERS, trained)
    assert plan["weights"] == 2 * LLAMA_7B_PARAMETERS + 4 * trained
    assert (plan["gradients"], plan["optimizer"]) == (4 * trained, 8 * trained)


@pytest.mark.parametrize(
    ("base", "complaint"),
    [("gone", "adapts gone, which"), ("tuned", "is an adapter too"), (None, "names no base_model")],
)
def test_an_adapter_without_its_base_is_refused(slicerun, base, complaint):
    write_adapter(slicerun, base)
    run = slicerun("estimate-memory", "tuned", status=2, env={"HF_HUB_OFFLINE": "1"})
    assert complaint in run.stderr


def test_lora_is_a_way_out(slicerun):
    slicerun.write("config.json", json.dumps(LLAMA_7B))
    question = ".", "--accelerator-type", "v6e-1", "--precision", "bf16"
    assert any(
        way.startswith("LoRA of rank 16") for way in estimate(slicerun, *question)["remedies"]
    )
    answer = estimate(slicerun, *question, "--lora-rank", 16)
    assert answer["adapter_parameters"] == 39_976_960  # as PEFT prints it for all-linear
    assert answer["recommended"]


def pipeline(part, config, shapes):
    return {
        "model_index.json": json.dumps({part: ["diffusers", config["_class_name"]]}).encode(),
        f"{part}/config.json": json.dumps(config).encode(),
        f"{part}/diffusion_pytorch_model.safetensors": safetensors(shapes),
    }


def test_a_pipelines_transformer_has_a_token_for_each_patch(slicerun):
    config = {"_class_name": "DiT", "num_layers": 2, "num_attention_heads": 2}
    config |= {"attention_head_dim": 8, "sample_size": 32, "patch_size": 2}
    shapes = {f"blocks.{layer}.weight": [16, 64] for layer in range(2)}
    with Hub() as hub:
        hub.publish(pipeline("transformer", config, shapes))
        answer = estimate(slicerun, "org/model", env={"HF_ENDPOINT": hub.url})
    assert (answer["parameters"], answer["sequence_length"]) == (2048, 256)
    assert answer["plans"][0]["activations"] > 0
    assert "Only the pipeline's transformer" in " ".join(answer["notes"])


def test_a_convolutional_model_is_not_taken_for_a_llama(slicerun):
    files = pipeline("unet", {"_class_name": "UNet2DModel"}, {"conv.weight": [64, 4, 3, 3]})
    for name, content in files.items():
        slicerun.write(name, content)
    answer = estimate(slicerun, ".")
    assert (answer["parameters"], answer["plans"][0]["activations"]) == (2304, 0)
    assert "Activations are left out" in " ".join(answer["notes"])
