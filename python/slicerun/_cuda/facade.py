"""torch.cuda, as the script's own code sees it. Each `device` means the process's only one."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from . import hooks, limits, spawning, tensor_types
from .streams import Event, Stream

_CAPABILITY = 8, 0  # the first with bfloat16, which is what scripts test it for
_STREAM = Stream()


def _nothing(*_arguments: Any, **_keywords: Any) -> None:
    pass


@contextlib.contextmanager
def _no_context(*_arguments: Any, **_keywords: Any) -> Iterator[None]:
    yield


def _yes(*_arguments: Any, **_keywords: Any) -> bool:
    return True


# Devices

is_available = is_initialized = is_bf16_supported = is_tf32_supported = _yes
init = ipc_collect = set_sync_debug_mode = set_per_process_memory_fraction = _nothing
device = device_of = _no_context
device_count = spawning.count_devices
current_device = hooks.current_index


def set_device(device: Any) -> None:
    if isinstance(device, torch.device) and device.type == "tpu":
        return
    index = device if isinstance(device, int) else torch.device(device).index
    if index is not None and index >= device_count():
        raise RuntimeError(f"invalid device ordinal {index}: this host has {device_count()}")
    if index is not None and index >= 0:
        hooks.chosen_index = index


def get_device_properties(device: Any = None) -> SimpleNamespace:
    major, minor = _CAPABILITY
    return SimpleNamespace(**vars(torch.tpu.get_device_properties()), major=major, minor=minor)


def get_device_name(device: Any = None) -> str:
    return str(get_device_properties().name)


def get_device_capability(device: Any = None) -> tuple[int, int]:
    return _CAPABILITY


# Streams

stream = StreamContext = _no_context
set_stream = _nothing
CUDAGraph = graph = graph_pool_handle = make_graphed_callables = limits.refusal("CUDA graphs")


def synchronize(device: Any = None) -> None:
    if not spawning.is_parent():
        torch.accelerator.synchronize()


def current_stream(device: Any = None) -> Stream:
    return _STREAM


default_stream = current_stream


def is_current_stream_capturing() -> bool:
    return False


# Memory. The TPU's runtime keeps no cache, so what is reserved is what is allocated.

empty_cache = reset_accumulated_memory_stats = _nothing


def memory_stats(device: Any = None) -> dict[str, Any]:
    return dict(torch.accelerator.memory_stats())


def memory_allocated(device: Any = None) -> int:
    return 0 if spawning.is_parent() else int(torch.accelerator.memory_allocated())


def max_memory_allocated(device: Any = None) -> int:
    """A runtime that keeps no peak gives -1."""
    peak = 0 if spawning.is_parent() else int(torch.accelerator.max_memory_allocated())
    return max(peak, memory_allocated())


def reset_peak_memory_stats(device: Any = None) -> None:
    if not spawning.is_parent():
        torch.accelerator.reset_peak_memory_stats()


def mem_get_info(device: Any = None) -> tuple[int, int]:
    total = get_device_properties().total_memory
    return (total, total) if spawning.is_parent() else torch.accelerator.get_memory_info()


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    return f"{memory_allocated()} bytes of HBM in use, and {max_memory_allocated()} at most"


memory_reserved = memory_cached = memory_allocated
max_memory_reserved = max_memory_cached = max_memory_allocated
reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


# Random numbers


def _generator() -> Any:
    return torch.tpu.default_generators[0]


def manual_seed(seed: int) -> None:
    torch.tpu.manual_seed_all(int(seed))


def seed() -> None:
    manual_seed(torch.Generator().seed())


def initial_seed() -> int:
    return int(_generator().initial_seed())


def get_rng_state(device: Any = None) -> Any:
    return _generator().get_state()


def set_rng_state(new_state: Any, device: Any = None) -> None:
    _generator().set_state(new_state.cpu())


def get_rng_state_all() -> list[Any]:
    return [get_rng_state() for _ in range(device_count())]


def set_rng_state_all(new_states: Iterable[Any]) -> None:
    for index, state in enumerate(new_states):
        if index == current_device():
            set_rng_state(state)


manual_seed_all = manual_seed
seed_all = seed


# Mixed precision


def _autocast(enabled: bool = True, dtype: Any = torch.float16, cache_enabled: bool = True) -> Any:
    return torch.autocast("tpu", dtype=dtype, enabled=enabled, cache_enabled=cache_enabled)


def _is_autocast_enabled(device_type: str = "cuda") -> bool:
    return bool(torch.is_autocast_enabled(hooks.device(device_type)))


amp = SimpleNamespace(
    autocast=_autocast,
    custom_fwd=functools.partial(torch.amp.custom_fwd, device_type="tpu"),
    custom_bwd=functools.partial(torch.amp.custom_bwd, device_type="tpu"),
    GradScaler=torch.cuda.amp.GradScaler,
    common=SimpleNamespace(amp_definitely_not_available=lambda: False),
    grad_scaler=torch.cuda.amp.grad_scaler,
)
amp.autocast_mode = amp


# The rest

memory = random = streams = graphs = sys.modules[__name__]
nvtx = SimpleNamespace(range=_no_context, range_push=_nothing, range_pop=_nothing, mark=_nothing)
profiler = SimpleNamespace(profile=_no_context, start=_nothing, stop=_nothing)


def __getattr__(name: str) -> Any:
    """Of the real ones, those that need a GPU end in limits.refuse_cuda."""
    return tensor_types.find(f"torch.cuda.{name}") or getattr(torch.cuda, name)


__all__ = ["Event", "Stream"]

COUNTERPARTS = {
    "torch.cuda": sys.modules[__name__],
    "torch.accelerator.current_device_index": current_device,
    "torch.accelerator.device_count": device_count,
    "torch.accelerator.device_index": device,
    "torch.accelerator.set_device_index": set_device,
    "torch.set_default_tensor_type": tensor_types.set_default,
    # They choose among CUDA's kernels, and would rule out the TPU's.
    "torch.backends.cuda.sdp_kernel": _no_context,
    "torch.nn.attention.sdpa_kernel": _no_context,
    "torch.get_autocast_gpu_dtype": functools.partial(torch.get_autocast_dtype, "tpu"),
    "torch.is_autocast_enabled": _is_autocast_enabled,
    "torch.profiler.ProfilerActivity.CUDA": torch.profiler.ProfilerActivity.PrivateUse1,
}
