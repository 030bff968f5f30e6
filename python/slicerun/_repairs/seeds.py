"""Makes the TPU's random numbers follow the script's seed, as a GPU's do."""

from __future__ import annotations

import sys
from typing import Any

from .patch import Function, Patch

_SEED_MASK = 2**64 - 1


def _seed_device(seed: int) -> bool:
    torch_xla = sys.modules.get("torch_xla")
    if not torch_xla or not torch_xla._XLAC._xla_runtime_is_initialized():
        return False
    if torch_xla.runtime.is_spmd() and torch_xla.runtime.process_count() > 1:
        return False  # hosts may seed themselves apart, but must draw alike on the devices
    torch_xla._XLAC._xla_set_rng_seed(seed & _SEED_MASK, "")
    return True


def follow_manual_seed(patch: Patch, runtime: Any) -> None:
    import torch

    def manual_seed(original: Function, seed: Any) -> Any:
        if _seed_device(int(seed)):
            patch.report()
        return original(seed)

    def begin(original: Function) -> None:
        original()
        _seed_device(torch.initial_seed())

    patch.replace(torch, "manual_seed", manual_seed, reports=False)
    patch.replace(torch.random, "manual_seed", manual_seed, reports=False)
    patch.replace(runtime, "_init_world_size_ordinal", begin, reports=False)


def keep_stream(patch: Patch, torch_xla: Any) -> None:
    """Then a saved seed says all about the numbers to come, however many programs run first."""
    library = torch_xla._XLAC
    last_seeds: dict[str, int] = {}

    def end_program(original: Function, device: str = "", *rest: Any, **named: Any) -> None:
        seed = library._xla_get_rng_seed(device)
        original(device, *rest, **named)
        library._xla_set_rng_seed(seed, device)
        if last_seeds.setdefault(device, seed) != seed:
            patch.report()

    patch.require(library, "_xla_get_rng_seed", "_xla_set_rng_seed")
    patch.replace(library, "_xla_step_marker", end_program, reports=False)
