"""Makes mixed precision mean on a TPU what it means elsewhere."""

from __future__ import annotations

import os
import sys
from typing import Any

from .._task import status
from .patch import Function, Patch


def _asks_for(precision: str, mixed_precision: Any, cpu: bool) -> bool:
    from accelerate.utils import is_torch_xla_available

    has_tpu = is_torch_xla_available() or "torch.tpu" in sys.modules
    asked = str(mixed_precision or os.environ.get("ACCELERATE_MIXED_PRECISION"))
    return asked.lower() == precision and not cpu and has_tpu


def _stores_bf16() -> bool:
    is_set = "1" in (os.environ.get("XLA_USE_BF16"), os.environ.get("XLA_DOWNCAST_BF16"))
    return is_set or bool(os.environ.get("ACCELERATE_DOWNCAST_BF16"))


def keep_float32_weights(patch: Patch, module: Any) -> None:
    def is_first_bf16(
        state: Any, mixed_precision: Any = None, cpu: bool = False, *_rest: Any, **_named: Any
    ) -> bool:
        is_first = "_mixed_precision" not in state._shared_state
        return is_first and _asks_for("bf16", mixed_precision, cpu) and not _stores_bf16()

    def start_state(
        original: Function, state: Any, mixed_precision: Any = None, *rest: Any, **named: Any
    ) -> None:
        """Told of bf16, it sets XLA_USE_BF16, and torch_xla stores every float32 as bf16."""
        original(state, "no", *rest, **named)
        state._mixed_precision, state.downcast_bfloat = "bf16", False

    def start_accelerator(original: Function, accelerator: Any, *rest: Any, **named: Any) -> None:
        original(accelerator, *rest, **named)
        is_bf16 = accelerator.distributed_type == "XLA" and accelerator.mixed_precision == "bf16"
        if is_bf16 and not _stores_bf16():
            accelerator.native_amp = True

    patch.replace(module.AcceleratorState, "__init__", start_state, only_if=is_first_bf16)
    patch.replace(module.Accelerator, "__init__", start_accelerator, reports=False)


def run_fp16_as_bf16(patch: Patch, module: Any) -> None:
    def is_fp16(
        _state: Any, mixed_precision: Any = None, cpu: bool = False, *_rest: Any, **_named: Any
    ) -> bool:
        return _asks_for("fp16", mixed_precision, cpu)

    def start_state(
        original: Function, state: Any, mixed_precision: Any = None, *rest: Any, **named: Any
    ) -> None:
        status.remark("note a TPU has no fp16 arithmetic, so mixed precision runs in bf16")
        original(state, "bf16", *rest, **named)

    patch.replace(module.AcceleratorState, "__init__", start_state, only_if=is_fp16)
