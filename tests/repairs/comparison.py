"""Compares all that two runs have left in their folders."""

import json
from collections.abc import Mapping

import safetensors.torch
import torch

# Their content is the device's own, or says which device it was.
_NOT_COMPARED = ("rng_state", "random_states", "training_args.bin", "README.md")
_IGNORED_KEYS = ("runtime", "per_second", "best_model_checkpoint", "fused")


def read(path):
    if path.suffix == ".safetensors":
        return safetensors.torch.load_file(path)
    if path.suffix in (".pt", ".bin", ".ckpt"):
        return torch.load(path, "cpu", weights_only=True)
    return json.loads(path.read_text()) if path.suffix == ".json" else path.read_bytes()


def differences(got, wanted, where, tolerance):
    if isinstance(wanted, Mapping) and isinstance(got, Mapping):
        for key in sorted({*got, *wanted}, key=str):
            if not str(key).endswith(_IGNORED_KEYS):
                pair = got.get(key, "missing"), wanted.get(key, "missing")
                yield from differences(*pair, f"{where}[{key!r}]", tolerance)
    elif isinstance(wanted, list | tuple) and isinstance(got, list | tuple):
        if len(got) != len(wanted):
            yield f"{where}: {len(got)} items, not {len(wanted)}"
        for index, pair in enumerate(zip(got, wanted, strict=False)):
            yield from differences(*pair, f"{where}[{index}]", tolerance)
    elif isinstance(wanted, float | torch.Tensor):
        try:
            torch.testing.assert_close(got, wanted, rtol=10 * tolerance, atol=tolerance)
        except (AssertionError, TypeError) as error:
            yield f"{where}: {' '.join(str(error).split())}"
    elif got != wanted:
        yield f"{where}: {got!r:.80}, not {wanted!r:.80}"


def _files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def assert_same_files(folder, oracle, tolerance=2e-5, is_one_rank=False):
    """Under --shard a script is one rank with the whole batch, and leaves no files for others."""
    got, wanted = _files(folder), _files(oracle)
    if is_one_rank:
        got, wanted = (
            {n for n in names if not any(word in n for word in ("rank", *_NOT_COMPARED))}
            | {"rank0.json"}
            for names in (got, wanted)
        )
    assert wanted
    assert got == wanted
    found = [
        difference
        for name in sorted(wanted)
        if not any(word in name for word in _NOT_COMPARED)
        for difference in differences(read(folder / name), read(oracle / name), name, tolerance)
    ]
    assert not found, "\n".join(found[:20])
