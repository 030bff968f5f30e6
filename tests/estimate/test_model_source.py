"""What `estimate-memory` takes for a model: files, sizes, and names on the Hub."""

import json
import os
import shutil
import socket
import struct

import pytest

from model_files import LLAMA_7B, LLAMA_7B_PARAMETERS, Hub, framed, header_of, safetensors, sharded

CONFIG = json.dumps(LLAMA_7B, indent=2)
NOVEL = {"model_type": "novel", "hidden_size": 8, "num_hidden_layers": 2}
SHARDS = [
    {"embed_tokens.weight": [50, 8], "layers.0.mlp.weight": [8, 32]},
    {"layers.1.mlp.weight": [8, 32], "norm.weight": [8]},
]
WHOLE = SHARDS[0] | SHARDS[1]
NOVEL_PARAMETERS = 400 + 256 + 256 + 8
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9976578928\n"


@pytest.fixture(autouse=True)
def hub(slicerun):
    """No test may ask any Hub but this one, or see the user's cache or token."""
    foreign = ("HF_", "HUGGING", "TRANSFORMERS_", "XDG_CACHE_")
    for name in list(slicerun.env):
        if name.startswith(foreign) or name.lower().endswith("_proxy"):
            del slicerun.env[name]
    with Hub() as server:
        slicerun.env.update(HF_ENDPOINT=server.url, HOME=str(slicerun.folder))
        yield server


def estimate(slicerun, *model, **env):
    return json.loads(slicerun("estimate-memory", *model, "--json", env=env).stdout)


def count(slicerun, *model, **env):
    return estimate(slicerun, *model, **env)["parameters"]


def notes(answer):
    return " ".join(answer["notes"])


def refusal(slicerun, *model, status=2, **env):
    result = slicerun("estimate-memory", *model, "--json", env=env, status=status, timeout=60)
    assert result.stdout == ""
    assert "hint: " in result.stderr
    assert "\x1b" not in result.stderr
    return result.stderr


def write_all(slicerun, folder, files):
    for name, content in files.items():
        is_raw = isinstance(content, bytes)
        slicerun.write(f"{folder}/{name}", content if is_raw else json.dumps(content))


def cache(slicerun, folder, files, revision="main"):
    root = f"{folder}/models--org--model"
    slicerun.write(f"{root}/refs/{revision}", "c0ffee")
    write_all(slicerun, f"{root}/snapshots/c0ffee", files)


@pytest.mark.parametrize(
    "saved",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.replace("\n", "\r\n").encode("utf-16"),
        CONFIG.encode("utf-16-be"),
        CONFIG.replace("{", '{ // edited\n "limit": Infinity,').replace("\n}", ",}\n\n").encode(),
        CONFIG.replace('"model_type": "llama",', "").encode(),
    ],
    ids=["plain", "BOM and CRLF", "UTF-16", "UTF-16 unmarked", "comments", "no model_type"],
)
def test_llama_7b_however_its_config_is_saved(slicerun, saved):
    slicerun.write("m/config.json", saved)
    answer = estimate(slicerun, "m")
    assert (answer["parameters"], answer["parameters_exact"]) == (LLAMA_7B_PARAMETERS, True)
    assert (answer["family"], answer["stored_dtype"]) == ("LLaMA", "float16")
    assert count(slicerun, "m/config.json") == LLAMA_7B_PARAMETERS


def changed(**changes):
    return json.dumps(LLAMA_7B | changes)


BAD_CONFIGS = {
    "it is empty": "",
    "cut short": CONFIG[:-9],
    "line 3 is not valid JSON": '{\n"a": 1,\nb: 2}',
    "text after the end": CONFIG + CONFIG,
    "not an object": "[1]",
    "nesting too deep": '{"a":' + "[" * 9999,
    "limit of 2000000 values": '{"a":[' + "0," * 2_000_000 + "0]}",
    "Git LFS pointer": LFS_POINTER,
    "a web page": "<!DOCTYPE html><p>Sign in",
    'hidden_size is "4096"': changed(hidden_size="4096"),
    "hidden_size is 4096.5": changed(hidden_size=4096.5),
    "hidden_size is null": changed(hidden_size=None),
    "vocab_size is -1": changed(vocab_size=-1),
    "vocab_size is out of range": changed(vocab_size=2**64 + 32000),
    "num_attention_heads is 0": changed(num_attention_heads=0),
    "num_hidden_layers is true": changed(num_hidden_layers=True),
    "must be true or false": changed(tie_word_embeddings="no\x1b[2J"),
    "over the limit of 1e+15": changed(hidden_size=2**30, vocab_size=2**30),
    "cannot be split between 7 heads": '{"model_type": "gpt2", "n_head": 7}',
    "novel?[2J cannot be counted": json.dumps({"model_type": "novel\x1b[2J"}),
    "names no model_type": "{}",
}


@pytest.mark.parametrize("message", BAD_CONFIGS)
def test_a_bad_config_is_refused(slicerun, message):
    slicerun.write("m/config.json", BAD_CONFIGS[message])
    error = refusal(slicerun, "m")
    assert message in error
    assert "m/config.json" in error


def test_headers_count_an_unknown_architecture(slicerun):
    write_all(slicerun, "one", {"config.json": NOVEL, "model.safetensors": safetensors(WHOLE)})
    write_all(slicerun, "many", {"config.json": NOVEL, **sharded(*SHARDS)})
    write_all(slicerun, "bare", {f"{i}.safetensors": safetensors(SHARDS[i]) for i in (0, 1)})
    slicerun.write("blob", safetensors(WHOLE))
    first, second = (f"many/model-0000{i}-of-00002.safetensors" for i in (1, 2))
    for model in (
        ["one"],
        ["one/config.json"],
        ["one/model.safetensors"],
        ["many/"],
        ["many/model.safetensors.index.json"],
        [first, second],
        [second],
        ["bare"],
        ["bare/0.safetensors", "bare/1.safetensors"],
        ["blob"],
    ):
        answer = estimate(slicerun, *model)
        assert (answer["parameters"], answer["family"]) == (NOVEL_PARAMETERS, None), model
        assert "2 ordinary transformer layers of width 8" in notes(answer)


def test_named_weights_outrank_the_config_beside_them(slicerun):
    sizes = {"n_embd": 2, "n_head": 1, "n_layer": 1, "n_positions": 3, "vocab_size": 5}
    slicerun.write("config.json", json.dumps({"architectures": ["GPT2LMHeadModel"], **sizes}))
    weights = {"wte.weight": [5, 2], "wpe.weight": [3, 2], "h.0.all": [74], "ln_f.all": [4]}
    assert count(slicerun, ".") == 94
    for shapes, parameters, family, note in [
        (weights | {"h.0.attn.bias": [1, 1, 3, 3]}, 94, "GPT-2", ""),
        (weights | {"value_head.weight": [1, 2]}, 96, "GPT-2", "of the stored tensors"),
        ({"h.0.attn.lora_A.weight": [1, 2]}, 2, None, "LoRA adapter"),
    ]:
        answer = estimate(slicerun, slicerun.write("w.safetensors", safetensors(shapes)))
        assert (answer["parameters"], answer["family"]) == (parameters, family)
        assert note in notes(answer)
    slicerun.write("config.json", "{")
    assert "config was not used" in notes(estimate(slicerun, "w.safetensors"))


def test_only_the_header_of_a_huge_file_is_read(slicerun):
    header, size = header_of({"weight": [1 << 20, 1 << 18]})
    path = slicerun.write("huge.safetensors", framed(header))
    os.truncate(path, path.stat().st_size + size)
    assert count(slicerun, path) == 1 << 38


def test_what_cannot_be_counted_exactly_says_so(slicerun):
    slicerun.write("packed.safetensors", safetensors({"qweight": [64, 8]}, dtype="I32", width=4))
    write_all(slicerun, "pickled", {"config.json": NOVEL, "pytorch_model.bin": b"PK\3\4" * 5000})
    slicerun.write("custom/config.json", changed(architectures=["RewardModel"]))
    write_all(slicerun, "nested", {"config.json": {"model_type": "eyes", "text_config": LLAMA_7B}})
    for model, parameters, note in [
        ("packed.safetensors", 512, "quantized"),
        ("pickled", 5000, "size of its PyTorch weights"),
        ("custom", LLAMA_7B_PARAMETERS, "Only the LLaMA in it"),
        ("nested", LLAMA_7B_PARAMETERS, "Only the LLaMA in it"),
        ("1.5b", 1_500_000_000, "a LLaMA of that size was assumed"),
        ("350M", 350_000_000, "a LLaMA of that size was assumed"),
    ]:
        answer = estimate(slicerun, model, "--python", "false")  # which has no Transformers
        assert (answer["parameters"], answer["parameters_exact"]) == (parameters, False)
        assert note in notes(answer)


def tensor(shape=(2,), offsets=(0, 8), dtype="F32"):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


BAD_HEADERS = {
    "only 3 bytes": b"abc",
    "cut short: its header claims": safetensors(WHOLE)[:40],
    "cut short: its header describes": safetensors(WHOLE)[:-1],
    "but the file has 9": framed({"a": tensor()}, 9),
    "18446744073709551615 bytes, over the limit": struct.pack("<Q", 2**64 - 1) + b"{}",
    "100000001 bytes, over the limit": struct.pack("<Q", 100_000_001) + b"{}",
    "Git LFS pointer": LFS_POINTER,
    "header is damaged": framed(b'{"a": {]'),
    "holds no tensors": framed({}),
    "no known dtype": framed({"a\x1b": tensor(dtype="F31")}, 8),
    "do not match": framed({"a": tensor(shape=[1000, 1000])}, 8),
    "negative": framed({"a": tensor(shape=[-1, -2])}, 8),
    "not a whole number": framed({"a": tensor(shape=["2"])}, 8),
    "too large": framed({"a": tensor(shape=[2**32, 2**32], offsets=[0, 0])}),
    "not a range": framed({"a": tensor(offsets=[8, 0])}, 8),
    "overlaps": framed({"a": tensor(), "b": tensor()}, 8),
    "gap": framed({"a": tensor(offsets=[8, 16])}, 16),
}


@pytest.mark.parametrize("message", BAD_HEADERS)
def test_a_bad_header_is_refused_on_disk_and_on_the_hub(slicerun, hub, message):
    slicerun.write("m/model.safetensors", BAD_HEADERS[message])
    hub.publish({"model.safetensors": BAD_HEADERS[message]})
    for model in "m/model.safetensors", "org/model":
        error = refusal(slicerun, model)
        assert message in error
        assert "/model.safetensors: " in error


@pytest.mark.parametrize(
    ("weight_map", "message"),
    [
        ({"x": "gone.safetensors"}, "m/gone.safetensors is missing"),
        ({"x": "../m/a.safetensors"}, "not in a file of the index's folder"),
        ({"y": "a.safetensors"}, "y is in the index, but in none"),
        ({"x": "a.safetensors", "y": "b.safetensors"}, "x is in two of the files"),
        ([], "no weight_map"),
    ],
)
def test_a_bad_index_is_refused(slicerun, weight_map, message):
    files = dict.fromkeys(["a.safetensors", "b.safetensors"], safetensors({"x": [2]}))
    write_all(slicerun, "m", {**files, "model.safetensors.index.json": {"weight_map": weight_map}})
    assert message in refusal(slicerun, "m")


def test_what_is_no_model_is_refused_without_asking_the_hub(slicerun, hub):
    slicerun.write("empty/notes.txt", "")
    slicerun.write("tokenizer.json", "{}")
    slicerun.write("model.gguf", b"GGUF\3\0\0\0\0")
    os.mkfifo(slicerun.folder / "pipe")
    for model, message in [
        (["empty"], "found no config.json"),
        (["tokenizer.json"], "not a model's config"),
        (["model.gguf"], "a GGUF file"),
        (["pipe"], "not a regular file"),
        (["./gone"], "No such file"),
        (["gone/config.json"], "No such file"),
        (["a/b/c"], "No such file"),
        (["a/b@../c"], "No such file"),
        (["0B"], "from 1K to 1000T"),
        (["9" * 30 + "T"], "from 1K to 1000T"),
        (["7B", "13B"], "not one model"),
    ]:
        assert message in refusal(slicerun, *model)
    assert hub.requests == []


@pytest.mark.parametrize(
    ("env", "folder"),
    [
        ({}, ".cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "x"}, "x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "x", "HF_HOME": "~/h"}, "h/hub"),
        ({"HF_HOME": "h", "HUGGINGFACE_HUB_CACHE": "${HOME}/old"}, "old"),
        ({"HUGGINGFACE_HUB_CACHE": "old", "HF_HUB_CACHE": "$HOME/new"}, "new"),
    ],
)
def test_the_cache_comes_first(slicerun, hub, env, folder):
    cache(slicerun, folder, {"config.json": LLAMA_7B})
    assert count(slicerun, "org/model", **env) == LLAMA_7B_PARAMETERS
    assert count(slicerun, "org/model@c0ffee", **env) == LLAMA_7B_PARAMETERS
    assert hub.requests == []


def test_the_hub_gives_what_the_cache_lacks(slicerun, hub):
    cache(slicerun, ".cache/huggingface/hub", {"config.json": NOVEL})
    hub.publish({"config.json": NOVEL, **sharded(*SHARDS)})
    hub.publish({"config.json": LLAMA_7B}, revision="refs%2Fpr%2F1")
    assert count(slicerun, "org/model@refs/pr/1", HF_ENDPOINT=hub.url + "/") == LLAMA_7B_PARAMETERS
    assert len(hub.requests) == 1
    assert count(slicerun, "org/model") == NOVEL_PARAMETERS


@pytest.mark.parametrize("variable", ["HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"])
def test_offline_asks_nothing(slicerun, hub, variable):
    hub.publish({"config.json": LLAMA_7B})
    error = refusal(slicerun, "org/model", **{variable: "Yes"})
    assert "not in the Hub's cache" in error
    assert f"unset {variable}" in error
    assert hub.requests == []
    assert count(slicerun, "org/model", **{variable: "0"}) == LLAMA_7B_PARAMETERS


@pytest.mark.parametrize("honours_range", [True, False])
def test_no_weights_are_downloaded(slicerun, hub, honours_range):
    header, hub.padding = header_of({"weight": [1 << 20, 1 << 15]})
    hub.publish({"model.safetensors": framed(header)})
    hub.honours_range = honours_range
    assert count(slicerun, "org/model") == 1 << 35
    # What a server pushes unasked gets no further than the sockets' buffers.
    assert hub.sent <= (8 + len(framed(header)) if honours_range else 64 << 20)


def test_where_the_token_comes_from(slicerun, hub):
    hub.publish({"config.json": LLAMA_7B})
    estimate(slicerun, "org/model")
    slicerun.write(".cache/huggingface/token", "\ufeffhf_home\r\n")
    slicerun.write("elsewhere", "hf_path\n")
    estimate(slicerun, "org/model")
    estimate(slicerun, "org/model", HF_TOKEN_PATH="elsewhere")
    estimate(slicerun, "org/model", HF_TOKEN_PATH="elsewhere", HF_TOKEN="hf_variable\n")
    estimate(slicerun, "org/model", HF_HUB_DISABLE_IMPLICIT_TOKEN="1")
    assert "not one word" in refusal(slicerun, "org/model", HF_TOKEN="hf_a\nX-More: b")
    sent = [token for _, token in hub.requests]
    assert sent == [None, "Bearer hf_home", "Bearer hf_path", "Bearer hf_variable", None]


def test_the_token_is_on_no_command_line_and_reaches_no_other_host(slicerun, hub):
    spy = f'#!/bin/sh\necho "$@" >> arguments\nexec {shutil.which("curl")} "$@"\n'
    slicerun.write("bin/curl", spy).chmod(0o755)
    path = f"{slicerun.folder}/bin:{slicerun.env['PATH']}"
    with Hub("127.0.0.2") as storage:
        hub.answers["/org/model/resolve/main/config.json"] = (307, {"Location": "/renamed"})
        hub.answers["/renamed"] = (302, {"Location": f"{storage.url}/blob"})
        storage.answers["/blob"] = CONFIG.encode()
        assert count(slicerun, "org/model", HF_TOKEN="hf_mine", PATH=path) == LLAMA_7B_PARAMETERS
    assert [token for _, token in hub.requests] == ["Bearer hf_mine"] * 2
    assert storage.requests == [("/blob", None)]
    assert "hf_mine" not in (slicerun.folder / "arguments").read_text()


@pytest.mark.parametrize(
    ("status", "code", "token", "message"),
    [
        (401, "GatedRepo", "", "is gated, and no token was found"),
        (403, "GatedRepo", "hf_mine", "is gated, and the token in HF_TOKEN has no access"),
        (401, None, "hf_mine", "does not accept the token in HF_TOKEN"),
        (401, None, "", "the Hub shows no such model"),
        (404, "RepoNotFound", "hf_mine", "the Hub shows no such model"),
        (404, "RevisionNotFound", "", "has no revision main"),
        (404, "EntryNotFound", "", "found no config.json"),
        (429, None, "", "try again later"),
        (503, None, "", "status 503"),
    ],
)
def test_the_hub_refuses(slicerun, hub, status, code, token, message):
    hub.otherwise = (status, {"X-Error-Code": code} if code else {})
    error = refusal(slicerun, "org/model", HF_TOKEN=token, status=2 if status < 429 else 1)
    assert message in error
    assert "hf_mine" not in error


def test_a_broken_network(slicerun, hub):
    def failure(**env):
        error = refusal(slicerun, "org/model", status=1, HF_HUB_DOWNLOAD_TIMEOUT="1", **env)
        assert "cannot fetch http://127.0.0.1:" in error
        return error

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        endpoint = f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}"
        error = failure(HF_ENDPOINT=endpoint)
        assert "connect" in error
        assert "secret" not in error
        silent.listen()
        assert "too slow" in failure(HF_ENDPOINT=endpoint)
    hub.otherwise = (302, {"Location": "/again"})
    assert "redirects" in failure()
    hub.publish({"config.json": LLAMA_7B})
    hub.hangs_up_after = 20
    assert "curl: (18)" in failure()
    assert "install curl" in failure(PATH=str(slicerun.folder))
